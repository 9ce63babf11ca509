"""Corrections on public records, through whole runs of Maxent.

python benchmarks/bias_real.py [nceas] [taiwan] [sweden]
"""

import json
import sys
import tempfile
from collections.abc import Iterator

import harness
import numpy as np
import polars as pl

import nichecraft

DATA = harness.SHARED / "data"
CORRECTIONS = {
    "none": {"bias": "none"},
    "thinning": {"thinning": "cell"},
    **{name: {"bias": name} for name in ("tgob", "tgob+", "pw-ooa", "observer", "covariate")},
}


def aucs(scores: str, records: object, **settings: object) -> dict[str, float]:
    """Maxent's AUC by species, from `metrics` or `survey_metrics`."""
    with tempfile.TemporaryDirectory() as out:
        results = nichecraft.run(
            records,
            out,
            progress=False,
            workers=1,
            models="maxent",
            evaluation={"null_test": "never"},
            report={"most_species": 0},
            **settings,
        ).as_json()["species"]
    if failed := {
        name: one["reason"] for name, one in results.items() if one["status"] == "failed"
    }:
        raise RuntimeError(failed)
    return {name: one[scores]["maxent"]["auc"] for name, one in results.items() if one.get(scores)}


def nceas() -> None:
    def rows() -> Iterator[list[object]]:
        means = []
        for region, about in json.loads((DATA / "nceas/regions.json").read_text()).items():
            folder = DATA / "nceas" / region
            surveys = [pl.read_csv(p, infer_schema_length=None) for p in folder.glob("survey_*")]
            survey = pl.concat(surveys, how="diagonal_relaxed")
            records = pl.read_csv(folder / "records.csv", infer_schema_length=None)
            common = {
                "columns": about["predictors"],
                "categorical": about["categorical"],
                "crs": about["crs"],
                "survey": survey,
                "species": sorted(set(records["species"]) & set(survey.columns)),
            }
            random = {"background": folder / "random_background.csv"}
            runs = [
                aucs("survey_metrics", records, **common, **settings)
                for settings in (random, {}, random | {"bias": "tgob+"})
            ]
            means.append([np.mean([run[name] for name in runs[0]]) for run in runs])
            yield [region, len(runs[0]), *means[-1]]
        yield ["mean", "", *np.mean(means, axis=0)]

    harness.print_table(["region", "species", "random", "auto (TGOB)", "TGOB+"], rows())


def compare(title: str, scores: str, records: object, **settings: object) -> None:
    settings["maps"] = {"models": "none"}
    runs = [aucs(scores, records, **settings, **chosen) for chosen in CORRECTIONS.values()]
    common = set.intersection(*map(set, runs))
    means = (np.mean([run[name] for name in common]) for run in runs)
    harness.print_table(["", "species", *CORRECTIONS], [[title, len(common), *means]])


def taiwan_study() -> tuple[pl.DataFrame, dict]:
    """Half of the sites train as presences; the others' 0/1 table scores every third species."""
    folder = DATA / "taiwan_birds"
    points = pl.read_csv(folder / "points_presence_absence.csv")
    sites = np.random.default_rng(1).permutation(points["siteID"].unique().sort().to_numpy())
    trains = pl.col("siteID").is_in(sites[: len(sites) // 2].tolist())
    records = pl.read_parquet(folder / "records.parquet").filter(trains)
    species = sorted(set(records["species"]) & set(points.columns))[::3]
    settings = {"predictors": folder / "env", "survey": points.filter(~trains), "species": species}
    return records, settings


def taiwan() -> None:
    records, settings = taiwan_study()
    compare("Taiwan", "survey_metrics", records, **settings)


def sweden() -> None:
    """The 20 commonest species on held-out blocks, for there is no survey."""
    folder = DATA / "sweden_observers"
    for name in ("bumblebees", "mosses"):
        settings = {"predictors": folder / "env", "categorical": "land_class"}
        records = pl.read_csv(folder / f"{name}.tsv", separator="\t", quote_char=None)
        counts = records["species"].drop_nulls().value_counts().sort("count", "species")
        species = counts["species"].tail(20).to_list()
        compare(name, "metrics", folder / f"{name}.tsv", species=species, **settings)


if __name__ == "__main__":
    for name in sys.argv[1:] or ("nceas", "taiwan", "sweden"):
        {"nceas": nceas, "taiwan": taiwan, "sweden": sweden}[name]()
