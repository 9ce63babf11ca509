"""Settings that choose a method, and refuse whatever that method would ignore."""

from typing import ClassVar, Self

from pydantic import model_validator

from nichecraft.errors import InputError, listing
from nichecraft.settings import Settings


class MethodSettings(Settings):
    """A subclass has a field `method`. Defaults always pass, so a saved study loads again."""

    read_by: ClassVar[dict[str, tuple[str, ...]]] = {}
    """For each field that only some methods read, those methods."""

    @model_validator(mode="after")
    def _refuse_what_is_ignored(self) -> Self:
        method = vars(self)["method"]
        for name, methods in self.read_by.items():
            if method not in methods and self.is_changed(name):
                raise InputError(
                    f"{name} has no effect with method '{method}'. "
                    f"Remove it, or choose a method that uses it: {listing(methods)}."
                )
        return self

    def is_changed(self, name: str) -> bool:
        return bool(getattr(self, name) != type(self).model_fields[name].default)
