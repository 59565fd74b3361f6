"""The settings that, with the training data, determine a model. Importing this module loads no torch."""

import hashlib
from dataclasses import dataclass, field, replace
from typing import Literal

from tailsmith.generators.registry import DEFAULT_GENERATOR, get_generator_spec

Effort = Literal["quick", "standard", "thorough"]
# Multipliers of a generator's standard number of training steps.
TRAINING_LENGTH_FACTORS = {"quick": 0.3, "standard": 1.0, "thorough": 4.0}


@dataclass(frozen=True)
class Settings:
    """The user's choice of generator, and of how to train it.

    Attributes:
        generator: The generator's name in the registry.
        effort: How long to train; see `TRAINING_LENGTH_FACTORS`.
        seed: The seed of training.
        options: The generator's own options, as text.
    """

    generator: str = DEFAULT_GENERATOR
    effort: Effort = "standard"
    seed: int = 0
    options: dict[str, str] = field(default_factory=dict)

    @property
    def sampling_options(self) -> dict[str, str]:
        """The options that affect only sampling."""
        sampling_keys = get_generator_spec(self.generator).sampling_options
        return {key: value for key, value in self.options.items() if key in sampling_keys}

    @property
    def training_settings(self) -> "Settings":
        """These settings without `sampling_options`: the part that determines the weights."""
        sampling_options = self.sampling_options
        options = {key: value for key, value in self.options.items() if key not in sampling_options}
        return replace(self, options=options)

    def compute_model_key(self, windows_digest: str) -> str:
        """Return the store's key of the model trained with these settings on the data `windows_digest`."""
        version = get_generator_spec(self.generator).version
        parts = (
            windows_digest,
            self.generator,
            version,
            self.effort,
            self.seed,
            *sorted(self.options.items()),
        )
        return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]
