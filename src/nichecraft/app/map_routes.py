"""The interactive map. A page asks for parts of a scene by number, and never for a file."""

import secrets
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any
from urllib.parse import quote

import numpy as np
from fastapi import APIRouter, Depends, Path, Query, Response

from nichecraft.app.previews.inputs import described
from nichecraft.app.previews.previewer import Overlay, Scene
from nichecraft.app.project import OpenProject, Project
from nichecraft.app.timelines import timelines_of
from nichecraft.errors import InputError
from nichecraft.figures import colours
from nichecraft.figures.scales import number
from nichecraft.geo.outlines import outlines_within
from nichecraft.geo.sphere import wrap_longitude
from nichecraft.maps.web_tiles import (
    TILE,
    Scatter,
    Surface,
    box_around,
    box_of,
    cropped,
    layer_of,
    value_at,
)
from nichecraft.messages import worded
from nichecraft.predictors.layers import Layer

router = APIRouter(prefix="/projects/{key}/scenes/{scene}")
_SCENES_KEPT = 8
_MOST_CLASSES, _MOST_AT_A_CLICK, _MOST_VALUES = 40, 5, 24
_DOT_COLOURS = (*colours.DISTINCT, "#ffffff")
_KEEP = {"Cache-Control": "private, max-age=3600"}
Zoom = Annotated[int, Path(ge=0, le=22)]
Number = Annotated[int, Path(ge=0)]
Degrees = Annotated[float, Query(allow_inf_nan=False)]


@dataclass(frozen=True, eq=False)
class ShownScene:
    project: Project
    scene: Scene

    @cached_property
    def scatters(self) -> list[Scatter]:
        return [Scatter(dots.places) for dots in self.scene.dots]

    def overlay(self, index: int) -> Overlay:
        """After the scene's own overlays comes its ground."""
        overlays = list(self.scene.overlays)
        if self.scene.ground:
            overlays.append(Overlay("", self.scene.ground))
        if index >= len(overlays):
            raise InputError("This map has no such layer.")
        return overlays[index]

    def source(self, overlay: Overlay) -> Layer | Surface:
        source = overlay.source
        return layer_of(self.project.own_file(source)) if isinstance(source, str) else source

    def surface(self, overlay: Overlay) -> Surface:
        return Surface.of(self.source(overlay))


def published(project: Project, scene: Scene | None) -> dict[str, Any] | None:
    """Keep a scene for its tiles, and say what the page needs to draw it."""
    if scene is None:
        return None
    some = [dots.places[:: len(dots.places) // 20_000 + 1] for dots in scene.dots]
    # Stray records must not shrink the others to a speck, so they widen only the second view.
    near = [*scene.outlines, *(some if scene.records is None else some[:2])]
    if not sum(map(len, near)):
        return None
    shown, name = ShownScene(project, scene), secrets.token_hex(8)
    with project.lock:
        project.scenes[name] = shown
        while len(project.scenes) > _SCENES_KEPT:
            project.scenes.popitem(last=False)
    box, whole = box_around(np.vstack(near)), box_around(np.vstack([*near, *some]))
    if scene.overlays or scene.ground:
        box = cropped(box, (scene.ground or shown.source(scene.overlays[0])).grid)
    west = (box[0][1] + box[1][1]) / 2 - 180
    return {
        "url": f"{project.url}/scenes/{name}",
        "box": box,
        "whole": whole,
        "overlays": [overlay.title for overlay in scene.overlays],
        "timelines": timelines_of(scene.overlays),
        "ground": scene.ground is not None,
        "dots": [
            {
                "label": dots.label,
                "colour": _DOT_COLOURS[dots.colour],
                "faint": dots.faint,
                "count": len(dots.places),
            }
            for dots in scene.dots
        ],
        "outlines": [_unbroken(ring, west) for ring in scene.outlines],
    }


def _unbroken(ring: np.ndarray, west: float) -> list[list[float]]:
    """Latitude and longitude, without a jump at the antimeridian."""
    longitude = np.unwrap(wrap_longitude(ring[:, 0], west), period=360)
    return np.column_stack([ring[:, 1], longitude]).round(5).tolist()


def _shown(project: OpenProject, scene: str) -> ShownScene:
    if shown := project.scenes.get(scene):
        return shown
    raise InputError("This map has expired. Reload the page.")


OpenScene = Annotated[ShownScene, Depends(_shown)]


@router.get("/overlays/{index}")
def legend(shown: OpenScene, index: Number) -> dict[str, Any]:
    overlay = shown.overlay(index)
    surface = shown.surface(overlay)
    known = surface.values[np.isfinite(surface.values)]
    key: dict[str, Any] = {"note": worded(overlay.note), "box": box_of(surface.grid)}
    if isinstance(overlay.source, str):
        key["file"] = f"{shown.project.url}/files/{quote(overlay.source)}"
    if overlay.palette == "classes":
        classes = [[code, *named] for code, named in enumerate(overlay.classes)] or [
            [code, f"{code:g}", _class_colour(place)]
            for place, code in enumerate(np.unique(known)[:_MOST_CLASSES].tolist())
        ]
        return key | {"classes": classes}
    limits = overlay.limits or ((float(known.min()), float(known.max())) if len(known) else (0, 1))
    if overlay.threshold is not None:
        key["threshold"] = overlay.threshold
        key["kept_as"] = overlay.other_model and f"{overlay.other_model}:"
        if overlay.states_area:
            key["km2"] = surface.km2_from(np.linspace(0, 1, 1001), overlay.reach).tolist()
            key["where"] = "within reach" if overlay.reach else "on this map"
    ramp = colours.ramp(overlay.palette, np.linspace(0, 1, 256))
    return key | {"ramp": ramp.tolist(), "limits": limits, "ticks": list(map(number, limits))}


def _class_colour(place: int) -> str:
    """Past the distinct colours, they come again, paler each time."""
    round_, own = divmod(place, len(colours.DISTINCT))
    paler = 255 - (255 - colours.rgb([colours.DISTINCT[own]])[0]) * 0.5**round_
    return f"#{paler.astype(np.uint8).tobytes().hex()}"


@router.get("/overlays/{index}/{zoom}/{x}/{y}")
def values_tile(shown: OpenScene, index: Number, zoom: Zoom, x: Number, y: Number) -> Response:
    """Values, which the page colours, so that moving a threshold needs no request."""
    return _binary(shown.surface(shown.overlay(index)).tile(zoom, x, y).astype("<f4"))


@router.get("/dots/{zoom}/{x}/{y}")
def dots_tile(shown: OpenScene, zoom: Zoom, x: Number, y: Number) -> Response:
    """Rows of a pixel's column and row, and which of the scene's dots it belongs to."""
    tiles = (scatter.tile(zoom, x, y) for scatter in shown.scatters)
    rows = [np.insert(tile, 2, index, axis=1) for index, tile in enumerate(tiles)]
    return _binary(np.vstack([np.empty((0, 3)), *rows]).astype("<i2"))


@router.get("/borders/{zoom}")
def border_lines(
    shown: OpenScene, zoom: Zoom, west: Degrees, south: Degrees, east: Degrees, north: Degrees
) -> Response:
    """Rows of latitude and longitude, with NaN between lines."""
    lines = outlines_within(west, south, east, north, 360 / (TILE * 2**zoom))
    gap = np.full((1, 2), np.nan)
    return _binary(np.vstack([gap, *(part for line in lines for part in (line, gap))])[:, ::-1])


@router.get("/at/{zoom}")
def at_click(
    shown: OpenScene, zoom: Zoom, longitude: Degrees, latitude: Degrees, overlay: int = 0
) -> dict[str, Any]:
    scene, longitude, values = shown.scene, float(wrap_longitude(longitude)), []
    for one in (*scene.overlays[overlay:], *scene.overlays[:overlay])[:_MOST_VALUES]:
        value = value_at(shown.source(one), longitude, latitude)
        is_class = np.isfinite(value) and 0 <= value < len(one.classes)
        values.append([one.title, one.classes[int(value)][0] if is_class else number(value)])
    nearest: list[tuple[float, int]] = []
    for dots, scatter in zip(scene.dots, shown.scatters, strict=True):
        if dots.index is not None:
            index, pixels = scatter.near(zoom, longitude, latitude)
            closest = np.argsort(pixels)[:_MOST_AT_A_CLICK]
            nearest += zip(
                pixels[closest].tolist(), dots.index[index[closest]].tolist(), strict=True
            )
    rows = [row for _, row in sorted(nearest)[:_MOST_AT_A_CLICK]]
    records = (
        described(scene.records[rows]).to_dicts() if scene.records is not None and rows else []
    )
    return {"values": values, "records": records}


def _binary(values: np.ndarray) -> Response:
    return Response(values.tobytes(), media_type="application/octet-stream", headers=_KEEP)
