"""How often the audit raises a planted fault, by what that fault costs the map.

A fault's cost is the rank correlation with the true map that Maxent loses to it. A fault is raised
if any finding on its topic is a caution or a problem. The cut-offs were set on seeds 0 to 159.
"""

import harness  # isort: skip

import argparse
import tempfile
from pathlib import Path

import numpy as np
from audit_faults import DRAWS, FAULTS, studies

from nichecraft.arrays import Mask
from nichecraft.diagnostics import full_findings, quick_findings


def share(raised: Mask) -> str:
    return f"{raised.mean():.0%} of {len(raised)}" if len(raised) else "none"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--landscapes", type=int, default=200)
    parser.add_argument("--first-seed", type=int, default=1000)
    parser.add_argument("--full", action="store_true", help="include the checks that refit")
    given = parser.parse_args()
    audit, outcomes = full_findings if given.full else quick_findings, {name: [] for name in FAULTS}
    for seed in range(given.first_seed, given.first_seed + given.landscapes):
        with tempfile.TemporaryDirectory() as folder:
            for name, study in studies(Path(folder), seed).items():
                findings = audit(study.subject, study.settings)
                raised = any(f.topic == FAULTS[name][0] and f.level != "ok" for f in findings)
                outcomes[name].append((raised, study.costs[0], study.costs.mean()))
    rows = []
    for name, outcome in outcomes.items():
        raised, own, mean = np.array(outcome).T
        for label, cost in (("the audited records", own), (f"mean of {DRAWS} draws", mean)):
            bands = cost >= 0.1, (cost >= 0.02) & (cost < 0.1), cost < 0.02
            rows.append([name, label, *(share(raised[band]) for band in bands)])
    harness.print_table(["fault", "cost from", "0.1 or more", "0.02 to 0.1", "under 0.02"], rows)


if __name__ == "__main__":
    main()
