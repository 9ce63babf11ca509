"""The report of a comparison of methods."""

from collections.abc import Iterator

import numpy as np

from nichecraft.figures import Plot, Series
from nichecraft.figures.colours import GREEN
from nichecraft.files import write_text
from nichecraft.fitting.catalogue import USUAL_MEMBERS
from nichecraft.metrics.comparison import Ranking
from nichecraft.report.input_sections import records_section
from nichecraft.report.layout import whole_page
from nichecraft.report.parts import Figures, Section, Table
from nichecraft.report.wording import counted, of_records, title_of
from nichecraft.results.comparison import PARTITIONS, MethodComparison
from nichecraft.workspace.workspace import Workspace

_METRICS = {"auc": "AUC", "auc_prg": "AUC-PRG", "cor": "COR"}


def write_comparison(compared: MethodComparison, workspace: Workspace) -> None:
    study, left_out = compared.study, compared.left_out
    hide_places = study.report.hide_places
    if hide_places:
        left_out = dict.fromkeys(left_out, "the reason is withheld, as it could name a place")
    html = whole_page(
        study,
        subject=f"{counted(len(study.model_names), 'method')} on {len(compared.trials):,} species",
        verb="compare",
        summary=[conclusion(compared), of_records(compared.inputs, hide_places)],
        notes=[] if hide_places else compared.notices,
        overview=Table([], []),
        left_out=Table(["Not compared", "Why"], list(left_out.items())),
        findings=(),
        before=[
            *(_partition(compared, name) for name in PARTITIONS),
            *_ensembles(compared),
            _extrapolation(compared),
        ],
        chapters=[],
        after=[] if hide_places else [records_section(compared.inputs)],
    ).html
    with workspace.writing(compared.report) as path:
        write_text(path, html)


def conclusion(compared: MethodComparison) -> str:
    spatial, random = (compared.table(name, "auc").mean(axis=0) for name in PARTITIONS)
    best = int(spatial.argmax())
    on = "the survey's sites" if compared.inputs.survey else "held-out records"
    text = (
        f"On {on}, with spatially separate folds, the best mean AUC is that of "
        f"{title_of(compared.study.model_names[best])}: {spatial[best]:.3f}. "
        "Random folds of the same sizes change the methods' AUC by "
        f"{(random - spatial).mean():+.3f} on average."
    )
    if (ranking := compared.rankings.get(("spatial", "auc"))) is None:
        return text + " One species cannot show which method is better in general."
    if ranking.p_value > 0.05:
        return text + (
            " The methods do not differ clearly (Friedman's aligned-rank test, p = "
            f"{ranking.p_value:.2g})."
        )
    alike = int((ranking.pairwise_p[best] > 0.05).sum())
    return text + (
        f" The methods differ (Friedman's aligned-rank test, p = {ranking.p_value:.2g}); "
        f"{counted(alike, 'other')} cannot be told from the best."
    )


def _three(value: float, sign: str = "") -> Figures:
    return Figures(f"{value:{sign}.3f}".replace("-", "−"))


def _partition(compared: MethodComparison, partition: str) -> Section:
    names, title = compared.study.model_names, f"{partition.capitalize()} folds"
    species = Table(
        ["Species", *map(title_of, names)],
        [
            [name, *map(_three, row)]
            for name, row in zip(compared.trials, compared.table(partition, "auc"), strict=True)
        ],
        "AUC by species",
    )
    if not compared.rankings:
        return Section(title, tables=[species], anchor=partition)
    rankings = {metric: compared.rankings[partition, metric] for metric in _METRICS}
    auc, *others = (_ranks(names, label, rankings[metric]) for metric, label in _METRICS.items())
    figures = [_diagram(names, label, rankings[metric]) for metric, label in _METRICS.items()]
    return Section(title, tables=[auc], figures=figures, more=[*others, species], anchor=partition)


def _ranks(names: list[str], metric: str, ranking: Ranking) -> Table:
    rows = []
    for at in np.argsort(ranking.mean_rank, kind="stable"):
        shares = map(round, ranking.top_shares[:, at].tolist())
        row = {
            "Method": title_of(names[at]),
            f"Mean {metric}": _three(ranking.mean[at]),
            "Standard error": _three(ranking.standard_error[at]),
            "From the species' average": _three(ranking.difference[at], "+"),
            "Mean rank": Figures(f"{ranking.mean_rank[at]:.2f}"),
        }
        rows.append(row | dict(zip(("Best, %", "Top 2, %", "Top 3, %"), shares, strict=True)))
    test = f"Friedman's aligned-rank test: T = {ranking.statistic:.1f}, p = {ranking.p_value:.2g}"
    return Table.of(rows, f"{metric}. {test}.")


def _diagram(names: list[str], metric: str, ranking: Ranking) -> Plot:
    order = np.argsort(ranking.mean_rank, kind="stable").tolist()
    ranks = ranking.mean_rank[order]
    series = [Series("points", np.arange(len(order)), ranks, colour=GREEN)]
    for level, bar in enumerate(ranking.alike(), start=1):
        ends = np.array([order.index(bar[0]), order.index(bar[-1])])
        height = ranks[0] - level * (0.06 * np.ptp(ranks) + 0.02)
        series.append(Series("line", ends, np.full(2, height), colour="#39424c"))
    caption = (
        f"Mean rank by {metric}; lower is better. A bar spans methods that do not differ at 5%, "
        "after Shaffer's correction."
    )
    categories = tuple(title_of(names[at]) for at in order)
    return Plot(caption, "", "Mean rank", tuple(series), categories=categories, shareable=True)


def _ensembles(compared: MethodComparison) -> Iterator[Section]:
    study, rows = compared.study, []
    members = {rule: list(study.models) for rule in map(str, study.ensemble.rules)}
    if "ensemble" in study.models:
        members["ensemble"] = [name for name in USUAL_MEMBERS if name in study.models]
    for partition in PARTITIONS:
        table = compared.table(partition, "auc")
        for ensemble, names in members.items():
            if not names:
                continue
            own = table[:, study.model_names.index(ensemble)]
            others = table[:, [study.model_names.index(name) for name in names]]
            best = int(others.mean(axis=0).argmax())
            wins = round(100 * float((own >= others.max(axis=1)).mean()))
            row = {
                "Ensemble": title_of(ensemble),
                "Folds": partition,
                "AUC": _three(own.mean()),
                "Best member overall": title_of(names[best]),
                "Its AUC": _three(others[:, best].mean()),
                "Each species' best member": _three(others.max(axis=1).mean()),
                "Species where it beats them all, %": wins,
            }
            rows.append(row)
    if rows:
        caption = "Each species' best member is picked with hindsight, which no real study can do."
        yield Section(
            "Ensembles and their members", tables=[Table.of(rows, caption)], anchor="ensembles"
        )


def _extrapolation(compared: MethodComparison) -> Section:
    shares, series = {}, []
    for partition in PARTITIONS:
        trials = [of_species[partition] for of_species in compared.trials.values()]
        shares[partition] = np.array([100 * trial.extrapolated / trial.tested for trial in trials])
        aucs = compared.table(partition, "auc").mean(axis=1)
        series.append(Series("points", shares[partition], aucs, partition))
    text = (
        "A model extrapolates at a test site if a predictor there lies outside its range in "
        f"training, so that MESS is negative. That is so at {shares['spatial'].mean():.1f}% of the "
        "test sites with spatial folds, and at "
        f"{shares['random'].mean():.1f}% with random ones."
    )
    figure = Plot(
        "Each species, under each kind of folds.",
        "Extrapolated test sites, %",
        "Mean AUC of the methods",
        tuple(series),
    )
    return Section("Extrapolation", [text], figures=[figure], anchor="extrapolation")
