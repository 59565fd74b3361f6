"""The base class of the schema's records."""

from pydantic import BaseModel, ConfigDict


class FrozenModel(BaseModel):
    """An immutable record whose JSON form can hold infinite bounds."""

    model_config = ConfigDict(frozen=True, extra="forbid", ser_json_inf_nan="strings")
