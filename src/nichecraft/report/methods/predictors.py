"""Which predictors the models were given."""

from collections import Counter

from nichecraft.phrases import in_words
from nichecraft.predictors.provenance import Provenance
from nichecraft.report.methods.run import Run, sentences, span
from nichecraft.report.sources import by_dataset
from nichecraft.sampling.constraints import ConstraintRule


def supplied(run: Run) -> str:
    variables, titles = run.inputs.variables, run.results.titles
    names = [
        f"{titles[name]} (categorical)" if name in variables.categorical else str(titles[name])
        for name in variables.names
    ]
    return sentences(f"As predictors we supplied {in_words(names)}.", sources(run))


def sources(run: Run) -> str:
    """Of the layers that say where they came from."""
    today = run.inputs.predictors
    found = by_dataset([today] if today else [])
    whose = "They" if [len(one.names) for one in found] == [len(run.inputs.variables.names)] else ""
    return sentences(
        *(
            f"{whose or f'The layers of {in_words(one.names)}'} came from {one.origin.dataset} "
            f"{_cited(run, one.origin)}, and describe {one.origin.period}."
            for one in found
        )
    )


def _cited(run: Run, origin: Provenance) -> str:
    return run.cite.within("{cite}", (origin.cited_as,), {origin.cited_as: origin.reference})


def screening(run: Run) -> str:
    settings = run.study.collinearity
    if not settings.chosen.reduces:
        text = "Predictors were not screened for collinearity."
        if any(one.setup.reduction.dropped for one in run):
            text += f" Constant ones were dropped, which left {_left(run)}."
        return text
    how = settings.chosen.described(run.cite)
    if protected := list(dict.fromkeys((*settings.protected, *run.study.bias.covariates))):
        how += f", while sparing {in_words(protected)}"
    return (
        f"Collinearity {run.cite('Dormann et al. 2013')} was handled by {how}. "
        f"That left {_left(run)}."
    )


def _left(run: Run) -> str:
    kept = [one.setup.variables.names for one in run]
    if len(set(kept)) == 1:
        return in_words(list(kept[0]))
    counts = Counter(name for names in kept for name in names).most_common()
    uses = in_words([f"{name} ({count:,} species)" for name, count in counts])
    return f"{span(map(len, kept))} per species, from among {uses}"


def constraint(run: Run) -> str:
    if run.study.constraint == "none":
        return ""
    return (
        f"As a spatial constraint {run.cite('Allouche et al. 2008', 'Mendes et al. 2020')}, the "
        f"models were also given {ConstraintRule.called(run.study.constraint).sentence}."
    )
