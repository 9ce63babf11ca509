"""What was understood of a study's scenarios, shown before they are mapped."""

from collections import Counter
from collections.abc import Collection

import polars as pl

from nichecraft.app.previews.previewer import Preview, Previewer
from nichecraft.phrases import counted, in_words
from nichecraft.predictors.futures import Future, pathway_title
from nichecraft.stages.read.scenarios import baselines_of
from nichecraft.study.settings import Study


def scenarios_preview(previewer: Previewer, study: Study) -> Preview:
    inputs = previewer.inputs(study)
    scenarios = inputs.scenarios
    baselines = baselines_of(study, scenarios, inputs.mapped_periods)
    futures = {name: Future.named(name) for name in scenarios}
    rows = [
        {
            "Scenario": name,
            "Climate model": future.climate_model if future.pathway else "",
            "Pathway": pathway_title(future.pathway) if future.is_placed else future.pathway,
            "Period": future.period,
            "Change from": "" if future.is_baseline else baselines.get(name, "today"),
        }
        for name, future in futures.items()
    ]
    notices = (notice for layers in scenarios.values() for notice in layers.notices)
    return Preview(
        [f"A run will map {counted(len(scenarios), 'scenario')}.", _pooling(futures.values())],
        tables={"": pl.DataFrame(rows)},
        warnings=list(dict.fromkeys(notices))[:5],
    )


def _pooling(futures: Collection[Future]) -> str:
    models = Counter((one.pathway, one.period) for one in futures if one.is_placed)
    pools = [
        f"{count} for {pathway_title(pathway)} in {period}"
        for (pathway, period), count in models.items()
        if count > 1
    ]
    if pools:
        return f"It will also map the consensus of the climate models: {in_words(pools)}."
    return "A consensus needs two or more climate models of one pathway and period."
