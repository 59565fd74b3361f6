"""Generator options whose `--option` keys are short aliases of descriptive field names."""

from collections.abc import Mapping
from typing import Self

from tailsmith.generators.options import GeneratorOptions


class AliasedOptions(GeneratorOptions):
    """Options that users set by alias and that a saved model stores by field name."""

    @classmethod
    def from_stored(cls, config: Mapping[str, object]) -> Self:
        """Validate `config`, whose keys are field names or aliases. Later keys take precedence."""
        aliases = {name: field.alias for name, field in cls.model_fields.items() if field.alias}
        return cls.model_validate({aliases.get(key, key): value for key, value in config.items()})
