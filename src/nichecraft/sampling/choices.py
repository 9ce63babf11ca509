"""Settings that belong to some methods and not to others."""

from collections.abc import Mapping, Sequence

from nichecraft.errors import InputError
from nichecraft.settings import Settings


def refuse_unused(
    settings: Settings, section: str, method: str, used_by: Mapping[str, Sequence[str]]
) -> None:
    """Refuse a setting, other than at its default, that `method` would ignore."""
    for name, methods in used_by.items():
        default = type(settings).model_fields[name].get_default(call_default_factory=True)
        if method not in methods and getattr(settings, name) != default:
            raise InputError(
                f"{section}.{name} has no effect when {section}.method is {method}. "
                f"Leave it out, or set the method to {' or '.join(methods)}."
            )
