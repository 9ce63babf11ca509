"""The report of a run with its places hidden.

It is built apart from the full report, from the few parts that are named here. A section that is
added to the full report therefore stays out of this one.
"""

from collections.abc import Iterator
from dataclasses import replace

from nichecraft.predictors.titles import Titles
from nichecraft.report import futures, history, odmap, ranges
from nichecraft.report.blurred_maps import map_section
from nichecraft.report.layout import Page
from nichecraft.report.methods import methods_section
from nichecraft.report.parts import Section
from nichecraft.report.run_page import run_page
from nichecraft.report.species_detection import detection_summary
from nichecraft.report.species_probability import probability_section
from nichecraft.report.species_sampling import correction_of
from nichecraft.report.species_scores import main_score_tables, null_test_sentence
from nichecraft.results.finished import FinishedRun
from nichecraft.results.plots import importance_plot
from nichecraft.results.privacy import anonymous
from nichecraft.stages.analysis import Modelled


def shareable_report(results: FinishedRun) -> str:
    """Whether or not the study hides its places itself."""
    return shareable_page(results).html


def shareable_page(results: FinishedRun) -> Page:
    results, after = anonymous(results), []
    if results.modelled:
        after = [methods_section(results), odmap.odmap_section(results, odmap.protocol(results))]
    return run_page(results, [], _species_sections, after)


def _species_sections(results: FinishedRun, name: str) -> Iterator[Section]:
    modelled = results.modelled[name]
    if name in results.maps:
        yield map_section(results, name)
        yield from history.section(results, name)
        text = [ranges.DOUBTFUL_CHANGES] if modelled.fails_null_test else []
        if futures.lines_of(results, name):
            plot = replace(futures.time_plot(results, name), shareable=True)
            yield Section("Climate change", text, [futures.consensus_table(results, name)], [plot])
        if changes := futures.change_tables(results, name):
            yield Section("Scenarios", text, changes)
    if modelled.detection:
        yield detection_summary(modelled.detection)
    chance = [null_test_sentence(modelled.checks.null_test)] if modelled.checks.null_test else []
    yield Section("Scores", chance, main_score_tables(results, name))
    yield from filter(None, [probability_section(modelled, hides_places=True)])
    yield _importance(modelled, results.titles)
    yield Section("Sampling effort", [correction_of(modelled)])


def _importance(modelled: Modelled, titles: Titles) -> Section:
    importance = modelled.responses.importance[modelled.final_model]
    shares = {name: round(importance[name]) for name in modelled.responses.curves}
    plot = importance_plot(shares, titles.label)
    return Section("Importance of the predictors", figures=[replace(plot, shareable=True)])
