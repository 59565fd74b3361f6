"""The base class of a generator's options. Importing this module loads no torch."""

from collections.abc import Mapping
from typing import Any, ClassVar, Self

from pydantic import ValidationError

from tailsmith.contracts.document import Section, convert_validation_error
from tailsmith.errors import InputError
from tailsmith.names import format_suggestion


class GeneratorOptions(Section):
    """A frozen pydantic model with one field for each `--option KEY=VALUE` of a generator.

    Attributes:
        RECIPES: Named presets of options, one of which the option `recipe` selects.
    """

    RECIPES: ClassVar[dict[str, dict[str, Any]]] = {"default": {}}

    @classmethod
    def from_mapping(cls, options: Mapping[str, object]) -> Self:
        """Return the preset that `options["recipe"]` names, overridden by the other `options`.

        Raises:
            InputError: The recipe or a key is unknown, or a value is invalid.
        """
        overrides = dict(options)
        recipe_name = str(overrides.pop("recipe", "default"))
        if recipe_name not in cls.RECIPES:
            suggestion = format_suggestion(recipe_name, cls.RECIPES)
            raise InputError(f"there is no recipe {recipe_name!r}; {suggestion}", field="options")
        try:
            return cls.model_validate(cls.RECIPES[recipe_name] | overrides)
        except ValidationError as error:
            invalid_option = convert_validation_error(error.errors()[0])
            raise InputError(str(invalid_option), field="options") from None
