"""Study files of an earlier format, as the settings that mean the same today."""

from typing import Any

from nichecraft.errors import InputError
from nichecraft.study.settings import Study
from nichecraft.study.unused import UNUSED


def from_version_1(settings: dict[str, Any]) -> dict[str, Any]:
    """Such a file spells out every default of its day, and may hold settings that had no effect."""
    for group, name, old_default in (
        ("evaluation", "null_replicates", 19),
        ("cleaning", "set_aside", ["centroids", "gbif_office"]),
    ):
        if isinstance(given := settings.get(group), dict) and given.get(name) == old_default:
            settings = _without(settings, group, name)
    return without_unused(settings)


def without_unused(settings: dict[str, Any]) -> dict[str, Any]:
    """The settings of a study, less those that would be refused for having no effect."""
    while True:
        try:
            Study(**settings)
        except InputError as error:
            if getattr(error.message, "code", None) != UNUSED:
                raise
            settings = _without(settings, *error.setting.split("."))
        else:
            return settings


def _without(settings: dict[str, Any], group: str, name: str) -> dict[str, Any]:
    return settings | {group: {key: one for key, one in settings[group].items() if key != name}}
