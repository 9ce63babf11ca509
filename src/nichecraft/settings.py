"""The base of every group of settings. Each package defines its own, and `Study` gathers them."""

import inspect
import reprlib
import sys
from collections.abc import Iterator
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, ValidationError

from nichecraft.errors import InputError, unknown

_PLAIN_REASONS = {
    **dict.fromkeys(("int_parsing", "int_from_float"), "it should be one whole number"),
    "float_parsing": "it should be one number",
    "path_type": "it should be the path of a file",
    "tuple_type": "it should be one item, or a list of them",
}


class Settings(BaseModel):
    """Immutable and strict about names. A field's docstring is its help text everywhere."""

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        use_attribute_docstrings=True,
        allow_inf_nan=False,
        defer_build=True,
    )

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        # To read the docstrings, `inspect` would first search every imported module for this one.
        if file := getattr(sys.modules.get(cls.__module__), "__file__", None):
            inspect.modulesbyfile[file] = cls.__module__

    @classmethod
    def checked(cls, group: str = "", /, **values: Any) -> Self:
        """These settings, or an `InputError` that names the one at fault, as part of `group`."""
        try:
            return cls(**values)
        except ValidationError as error:
            raise cls._plain_error(error, group) from None

    @classmethod
    def group_of(cls, name: str) -> type["Settings"] | None:
        """The class of a group of settings; None for a single setting."""
        kind = cls.model_fields[name].annotation if name in cls.model_fields else None
        return kind if isinstance(kind, type) and issubclass(kind, Settings) else None

    @classmethod
    def setting_names(cls) -> Iterator[str]:
        for name, field in cls.model_fields.items():
            if group := cls.group_of(name):
                yield from (f"{name}.{part}" for part in group.model_fields)
            elif not field.exclude:
                yield name

    @classmethod
    def _plain_error(cls, error: ValidationError, group: str = "") -> InputError:
        first, prefix = error.errors()[0], f"{group}." if group else ""
        depth = 2 if first["loc"] and cls.group_of(str(first["loc"][0])) else 1
        name = (prefix + ".".join(map(str, first["loc"][:depth]))).rstrip(".")
        if first["type"] == "extra_forbidden":
            known = [prefix + one for one in cls.setting_names()]
            nearby = [one for one in known if one.startswith(name.partition(".")[0] + ".")]
            nearby = nearby or [one for one in known if one.endswith(f".{name}")]
            problem = unknown("setting", name, nearby or known)
        elif isinstance(cause := first.get("ctx", {}).get("error"), InputError):
            problem = cause
        elif first["type"] == "missing":
            problem = InputError.of("missing", "`{name}` is needed.", name=name)
        else:
            # A setting of several kinds, such as a number or a word, has an error for each.
            alternatives = [
                _PLAIN_REASONS.get(other["type"])
                or other["msg"].removeprefix("Value error, ").replace("Input should", "it should")
                for other in error.errors()
                if other["loc"][:depth] == first["loc"][:depth] and other["input"] is first["input"]
            ]
            is_group = isinstance(first["input"], dict)
            problem = InputError.of(
                "invalid",
                "The setting `{name}` cannot be {given}: {reason}.",
                name=name,
                given="used" if is_group else reprlib.repr(first["input"]),
                reason="; or ".join(dict.fromkeys(alternatives)).rstrip("."),
            )
        problem.setting = name or problem.setting
        return problem
