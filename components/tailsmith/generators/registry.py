"""Generators by name: the built-in ones, and those that other packages add through entry points.

Importing this module loads no torch, and neither does looking up a `GeneratorSpec`.
"""

import logging
import pkgutil
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from enum import StrEnum
from functools import cache
from importlib.metadata import EntryPoint, entry_points
from typing import TYPE_CHECKING

from tailsmith.errors import InputError, format_error
from tailsmith.names import format_suggestion

if TYPE_CHECKING:
    from tailsmith.generators.interface import Generator
    from tailsmith.generators.options import GeneratorOptions

_log = logging.getLogger(__name__)

ENTRY_POINT_GROUP = "tailsmith.generators"
DEFAULT_GENERATOR = "cascade"
# References rather than imports, so that listing the names loads no options class.
_BUILTIN_SPEC_PATHS = {
    "cascade": "tailsmith.generators.builtin_specs:CASCADE",
    "cts": "tailsmith.generators.builtin_specs:CTS",
    "padts": "tailsmith.generators.builtin_specs:PADTS",
}


class Capability(StrEnum):
    """An optional feature of a generator."""

    EDIT = "edit"  # serves `edit` scenarios
    CONTINUE = "continue"  # continues a series itself; other generators' windows are blended into one
    EXPLAIN = "explain"  # explains its edits


_REQUIRED_METHODS = ("fit", "sample", "get_state", "from_state")
_CAPABILITY_METHODS = {
    Capability.EDIT: "edit",
    Capability.CONTINUE: "sample_continuation",
    Capability.EXPLAIN: "explain",
}


@dataclass(frozen=True)
class GeneratorSpec:
    """What Tailsmith knows of a generator without importing its implementation.

    Attributes:
        name: The value of `--generator` that selects it.
        import_path: The class that implements `Generator`, as "package.module:Class".
        version: The algorithm's version, which is part of every model key. Increase it when the same data
            and settings would give a different model.
        options_class: The model that validates its options, or None if it has none.
        capabilities: The optional features that the class implements.
        sampling_options: The options that affect only sampling. Changing one reuses the trained weights.
        is_calibrated: Whether its windows are corrected to the training windows that are like each request.
    """

    name: str
    import_path: str
    version: int
    options_class: "type[GeneratorOptions] | None" = None
    capabilities: frozenset[Capability] = frozenset()
    sampling_options: frozenset[str] = frozenset()
    is_calibrated: bool = False

    def load_class(self) -> "type[Generator]":
        """Import and return the class at `import_path`.

        Raises:
            InputError: The import fails, or the class lacks a method that the spec promises.
        """
        try:
            generator_class: type[Generator] = pkgutil.resolve_name(self.import_path)
        except Exception as error:  # importing a plugin runs its code
            raise InputError(
                f"{self.name!r} cannot be imported from {self.import_path} ({format_error(error)}); "
                "repair or reinstall its package",
                field="generator",
            ) from error
        optional_methods = [name for key, name in _CAPABILITY_METHODS.items() if key in self.capabilities]
        for method_name in (*_REQUIRED_METHODS, *optional_methods):
            if not hasattr(generator_class, method_name):
                raise InputError(
                    f"{self.name!r} is incomplete: {self.import_path} has no method {method_name!r}",
                    field="generator",
                )
        return generator_class

    def validate_options(self, options: Mapping[str, object]) -> None:
        """Raise `InputError` unless the generator accepts every key and value of `options`."""
        if self.options_class is not None:
            self.options_class.from_mapping(options)
        elif options:
            names = " and ".join(spec.name for spec in _iter_loadable_specs() if spec.options_class)
            raise InputError(
                f"{self.name!r} takes none; only the generators {names} have options", field="options"
            )


def list_generator_names(capability: Capability | None = None) -> list[str]:
    """Return the names of the installed generators, built-in ones first.

    With `capability`, only those that have it are listed. Without, no plugin is imported.
    """
    if capability is None:
        return list(_discover_entry_points())
    return [spec.name for spec in _iter_loadable_specs() if capability in spec.capabilities]


def get_generator_spec(name: str) -> GeneratorSpec:
    """Return the spec of the generator `name`.

    Raises:
        InputError: No generator has that name, several plugins have it, or its plugin is broken.
    """
    installed = _discover_entry_points()
    if name not in installed:
        raise InputError(
            f"{name!r} is not installed; {format_suggestion(name, installed)}", field="generator"
        )
    if len(installed[name]) > 1:
        claimants = " and ".join(_describe_entry_point(entry_point) for entry_point in installed[name])
        raise InputError(f"{name!r} is registered by {claimants}; uninstall all but one", field="generator")
    return _load_spec(installed[name][0])


@cache
def _discover_entry_points() -> dict[str, list[EntryPoint]]:
    """Return the entry points that claim each generator name. A plugin cannot replace a built-in one."""
    installed = {
        name: [EntryPoint(name, path, ENTRY_POINT_GROUP)] for name, path in _BUILTIN_SPEC_PATHS.items()
    }
    for entry_point in sorted(entry_points(group=ENTRY_POINT_GROUP), key=lambda point: point.name):
        if entry_point.name in _BUILTIN_SPEC_PATHS:
            _log.warning(
                "Ignoring %s: %r is the name of a built-in generator; rename the entry point",
                _describe_entry_point(entry_point),
                entry_point.name,
            )
        else:
            installed.setdefault(entry_point.name, []).append(entry_point)
    return installed


def _load_spec(entry_point: EntryPoint) -> GeneratorSpec:
    """Import the object of `entry_point`, and check that it is a spec of the same name."""
    origin = _describe_entry_point(entry_point)
    try:
        spec = entry_point.load()
    except Exception as error:  # importing a plugin runs its code
        raise InputError(
            f"{entry_point.name!r} cannot be loaded from {origin} ({format_error(error)}); "
            "repair or reinstall that package",
            field="generator",
        ) from error
    if not isinstance(spec, GeneratorSpec) or spec.name != entry_point.name:
        raise InputError(
            f"{origin} must be a GeneratorSpec with name={entry_point.name!r}", field="generator"
        )
    return spec


def _iter_loadable_specs() -> Iterator[GeneratorSpec]:
    """Yield every spec that loads. A broken plugin is reported only when it is requested by name."""
    for name in _discover_entry_points():
        try:
            yield get_generator_spec(name)
        except InputError:
            continue


def _describe_entry_point(entry_point: EntryPoint) -> str:
    """Return the target of `entry_point`, with the package that declares it."""
    return f"{entry_point.value} of package {entry_point.dist.name if entry_point.dist else 'tailsmith'}"
