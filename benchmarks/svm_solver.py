"""CPU time of one `SVM` fit with its own solver, and with scikit-learn's `SVC` in its place.

    python benchmarks/svm_solver.py [SPECIES...]

A fit is the machine, and five folds for its sigmoid. Both solvers get the same features, folds and
tolerances. Each reference species is fitted against its target group, where the decision values
can be compared with e1071's, and against 10,000 random background rows, as in a usual study.
Last comes a whole run on bradypus, with its report, in a process that has already started.
"""

from harness import REFERENCE_SPECIES, SHARED, cpu_seconds, print_table  # isort: skip

import sys
from collections.abc import Iterator
from contextlib import nullcontext
from functools import partial
from tempfile import TemporaryDirectory
from unittest.mock import patch

import numpy as np
import polars as pl
from sklearn.svm import SVC

import nichecraft
from nichecraft.arrays import Floats
from nichecraft.models import SVM
from nichecraft.models.kernels.dual import Dual
from nichecraft.models.scorers.radial import pack_cells, pack_centres, radial_sums


def solve_with_svc(
    features: Floats, bounds: Floats, tolerance: float, start: Dual | None = None
) -> Dual:
    """`solve_dual` by libsvm, which cannot use a start."""
    rows, weights = np.flatnonzero(bounds), np.zeros(len(bounds))
    machine = SVC(gamma=1.0, tol=tolerance)
    machine.fit(features.T[rows], bounds[rows] > 0, np.abs(bounds[rows]))
    support = rows[machine.support_]
    weights[support] = machine.dual_coef_[0]
    sums = radial_sums(pack_cells(features), pack_centres(features[:, support]), weights[support])
    return Dual(weights, sums[: len(bounds)], float(machine.intercept_[0]))


SOLVERS = nullcontext(), patch("nichecraft.models.kernels.svm.solve_dual", solve_with_svc)


def whole_run() -> None:
    data = SHARED / "data/bradypus"
    with TemporaryDirectory() as out:
        settings = {"categorical": "biome", "models": "svm", "workers": 1, "progress": False}
        nichecraft.run(data / "bradypus.csv", out, predictors=data / "env", **settings)


def whole_runs() -> Iterator[float]:
    for solver in SOLVERS:
        with solver:
            yield cpu_seconds(whole_run)


def timings(species: str) -> Iterator[tuple[object, ...]]:
    read = partial(pl.read_csv, infer_schema_length=None)
    folder = SHARED / "reference" / species
    train, test = read(folder / "train.csv"), read(folder / "test.csv").drop("occ", "x", "y")
    e1071 = read(folder / "predictions.csv")["svm_decision"].to_numpy()
    region = species.rstrip("0123456789").upper()
    random = read(SHARED / "data/nceas" / region / "random_background.csv").with_columns(occ=0)
    usual = pl.concat([train.filter(occ=1), random], how="diagonal_relaxed")
    categorical = [name for name in test.columns if name in ("age", "ontveg", "toxicats")]

    for rows in (train, usual):
        seconds, scores, errors = [], [], []
        for solver in SOLVERS:
            model = SVM(categorical=categorical)
            with solver:
                seconds.append(
                    cpu_seconds(partial(model.fit, rows.select(test.columns), rows["occ"]))
                )
            scores.append(model.predict_proba(test)[:, 1])
            errors.append(np.abs(model.decision_values(test) - e1071).max())
        if rows is usual:
            errors = ["", ""]
        moved = np.abs(scores[0] - scores[1]).max()
        yield species, len(rows), *seconds, seconds[1] / seconds[0], moved, *errors


if __name__ == "__main__":
    whole_run()  # loads the libraries and kernels
    header = ["species", "rows", "CPU s", "with SVC", "ratio", "most that suitability moves"]
    print_table(
        [*header, "most from e1071", "with SVC"],
        (row for species in sys.argv[1:] or REFERENCE_SPECIES for row in timings(species)),
    )
    print_table(["a whole run, CPU s", "with SVC"], [list(whole_runs())])
