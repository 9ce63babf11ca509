"""Settings for background points and pseudo-absences."""

from typing import ClassVar, Literal, Self

from pydantic import Field, model_validator

from nichecraft.errors import InputError
from nichecraft.method_settings import MethodSettings

Sampler = Literal[
    "random", "thickening", "geo", "env", "env_geo", "kmeans", "disk", "sre", "use", "target_group"
]
USUAL_COUNT = 10_000
MOST_POINTS = 1_000_000


class Background(MethodSettings):
    """What the presences are compared with in training."""

    method: Sampler = "random"
    """random: background from the whole area. thickening: background round the presences. geo:
    pseudo-absences far from them. env: pseudo-absences unlike them. env_geo: both far and unlike.
    kmeans: far and varied. disk: in a ring round them. sre: outside their envelope. use: uniform in
    environmental space. target_group: at other species' sites."""
    count: int | None = Field(None, ge=2, le=MOST_POINTS)
    """How many points. By default 10,000 of background, or one pseudo-absence to a presence."""
    ratio: float | None = Field(None, gt=0)
    """Points for each presence, in place of a count."""
    radius_km: float | None = Field(None, gt=0)
    """The radius of thickening; by default the mean distance between presences."""
    min_km: float | None = Field(None, ge=0)
    """The least distance from a presence. By default 0 for a disk, and otherwise the distance
    that leaves half of the area."""
    max_km: float | None = Field(None, gt=0)
    """The greatest distance from the nearest presence, for a disk."""

    read_by: ClassVar[dict[str, tuple[str, ...]]] = {
        "radius_km": ("thickening",),
        "min_km": ("geo", "env_geo", "kmeans", "disk"),
        "max_km": ("disk",),
    }

    @model_validator(mode="after")
    def _has_what_it_needs(self) -> Self:
        if self.count and self.ratio:
            raise InputError("Give sampling.count or sampling.ratio, not both.")
        if self.method == "disk" and (self.max_km or 0) <= (self.min_km or 0):
            raise InputError("A disk needs sampling.max_km, greater than any sampling.min_km.")
        return self

    @property
    def is_pseudo_absence(self) -> bool:
        return self.method not in ("random", "thickening")

    def wanted(self, presences: int) -> int | None:
        """How many points to draw; None for all the background that there is."""
        ratio = self.ratio or (1.0 if self.is_pseudo_absence else None)
        return self.count or (max(round(ratio * presences), 2) if ratio else None)

    def candidates(self, presences: int) -> int:
        """How many candidates to draw from the calibration area, for that many occupied sites."""
        # Most candidates are not eligible as pseudo-absences, least of all for a narrow disk.
        spare = 50 if self.method == "disk" else 5 if self.is_pseudo_absence else 1
        least = USUAL_COUNT * (20 if self.method == "disk" else 1)
        return min(max(spare * (self.wanted(presences) or 0), least), MOST_POINTS)
