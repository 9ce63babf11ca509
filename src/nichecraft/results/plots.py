"""The plots that explain a model, for the report and for a notebook."""

from collections.abc import Callable, Mapping

import numpy as np

from nichecraft.figures import Plot, Series
from nichecraft.figures.colours import GREEN
from nichecraft.fitting.explanation import Curve
from nichecraft.scale import SCALE_WORDS, Scale

_MOST_CURVES = 8


def best_first(metrics: Mapping[str, Mapping[str, float]], final: str) -> list[str]:
    """The final model, then the others by their AUC."""
    return sorted(metrics, key=lambda model: (model != final, -(metrics[model]["auc"] or 0)))


def responses_caption(scale: Scale) -> str:
    return (
        f"{SCALE_WORDS[scale].label} along each predictor, with the others held at their mean "
        "among the presences. The band is the final model's 95% interval. Grey bars show where "
        "the presences lie."
    )


def response_plots(
    curves: Mapping[str, Curve],
    classes: Mapping[str, tuple[str, ...]],
    titles: Mapping[str, str],
    scale: Scale,
    label_of: Callable[[str], str] = str,
) -> list[Plot]:
    """A plot for each predictor, and in it a line for each of the first models in `titles`.

    `classes` has the names of the classes of the predictors that have any.
    """
    final = next(iter(titles))
    drawn = [curve.suitability[model] for curve in curves.values() for model in titles]
    highest = np.nanmax(
        np.concatenate([*drawn, *(curve.band[final][1] for curve in curves.values())])
    )
    top, plots = max(1.02 * highest, 1e-9), []
    for name, curve in curves.items():
        x = np.arange(len(curve.values)) if name in classes else curve.values
        heights = 0.15 * top * curve.presences / curve.presences.max()
        lines = [
            Series("points" if name in classes else "line", x, curve.suitability[model], title)
            for model, title in list(titles.items())[:_MOST_CURVES]
        ]
        low, high = curve.band[final]
        bands = [Series("band", x, low, titles[final], high)]
        if name in classes:  # a box round each point
            bands = [
                Series(
                    "band", at + np.array([-0.3, 0.3]), low[[at, at]], titles[final], high[[at, at]]
                )
                for at in x
            ]
        plots.append(
            Plot(
                f"Response to {name}",
                label_of(name),
                SCALE_WORDS[scale].label,
                (Series("bars", x, heights, colour="#c5ccd3"), *bands, *lines),
                categories=classes.get(name, ()),
                y_range=(0.0, top),
            )
        )
    return plots


def importance_plot(shares: Mapping[str, float], label_of: Callable[[str], str] = str) -> Plot:
    names = sorted(shares, key=lambda name: -shares[name])
    heights = np.array([shares[name] for name in names], dtype=float)
    return Plot(
        "How much the model relies on each predictor: the fall in held-out AUC when its values are "
        "shuffled, as a share of all such falls. Correlated predictors split their credit "
        "unpredictably.",
        "",
        "Importance, %",
        (Series("bars", np.arange(len(names)), heights, colour=GREEN),),
        categories=tuple(map(label_of, names)),
        name="importance",
    )
