"""The public API for packages that add a generator. Importing this module loads no torch.

docs/extending-generators.md describes how to use it.
"""

from tailsmith.generators.interface import (
    Generator,
    History,
    SupportsContinuation,
    SupportsEdit,
    WindowContext,
    flatten_array_groups,
    unflatten_array_groups,
)
from tailsmith.generators.options import GeneratorOptions
from tailsmith.generators.preprocessing.conditions import ConditionEncoder
from tailsmith.generators.preprocessing.encoder import ChannelEncoder
from tailsmith.generators.registry import Capability, GeneratorSpec
from tailsmith.generators.settings import Settings
from tailsmith.windows import Schema, Windows

__all__ = [
    "Capability",
    "ChannelEncoder",
    "ConditionEncoder",
    "Generator",
    "GeneratorOptions",
    "GeneratorSpec",
    "History",
    "Schema",
    "Settings",
    "SupportsContinuation",
    "SupportsEdit",
    "WindowContext",
    "Windows",
    "flatten_array_groups",
    "unflatten_array_groups",
]
