"""How records and background were matched to layers that change with time."""

from nichecraft.meaning import Meaning
from nichecraft.periods import extent_of, length_in_words, time_step
from nichecraft.phrases import counted, in_words
from nichecraft.report.methods.run import Run, sentences


def matching(run: Run) -> str:
    predictors = run.inputs.predictors
    if not predictors or not predictors.dated:
        return ""
    by_timing: dict[str, list[str]] = {}
    for name in predictors.dated:
        if timing := timing_of(predictors.meanings[name]):
            by_timing.setdefault(timing, []).append(name)
    return sentences(
        f"Each record took the values of {in_words(predictors.dated)} in its own period, among "
        f"{counted(len(predictors.periods), 'period')} of {time_step(predictors.periods)} "
        f"that cover {extent_of(predictors.periods)}.",
        *(f"For {in_words(names)}, we took {timing}." for timing, names in by_timing.items()),
    )


def timing_of(meaning: Meaning) -> str:
    """Empty if a date simply takes its own period."""
    before = f"{length_in_words(meaning.lag * meaning.months)} before the record's period"
    if meaning.mean_over == 1:
        return f"the layer of {before}" if meaning.lag else ""
    length = length_in_words(meaning.mean_over * meaning.months)
    end = before if meaning.lag else "with the record's period"
    return f"the mean of the {length} that ended {end}"


def background_periods(run: Run) -> str:
    if not run.inputs.variables.periods:
        return ""
    borrows = run.inputs.counted or run.inputs.group_years.is_null().all()
    follows_group = (
        None if has_absences else bool(one.setup.group)
        for one, has_absences in zip(run, run.have_absences(), strict=True)
    )

    def clause(_: Run, has_group: bool) -> str:
        if has_group and not borrows:
            return "background took its periods as the target group's records nearby did"
        return "background took its periods in the same proportions as the records"

    return run.each(follows_group, clause)
