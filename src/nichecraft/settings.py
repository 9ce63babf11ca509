"""The base of every group of settings. Each package defines its own, and `Study` gathers them."""

from pydantic import BaseModel, ConfigDict


class Settings(BaseModel):
    """Immutable and strict about names. A field's docstring is its help text everywhere."""

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        use_attribute_docstrings=True,
        allow_inf_nan=False,
        defer_build=True,
    )
