"""The CTS paper's Tables 2 and 3 and its sensitivity study, with a band of temperature held out.

python -m benchmarks.cts_tables [PART ...] [--data NAME ...] [--split NAME ...] [--recipe NAME ...]
"""

import argparse
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import pandas as pd

from benchmarks.cts_experiment import Experiment
from benchmarks.harness import Record, load_or_measure, print_table
from tailsmith.arrays import Array
from tailsmith.generators.cts.config import CtsConfig
from tailsmith.generators.registry import get_generator_spec

SOURCE_NAMES = ("guangzhou", "shenzhen", "boiler", "beijing")
SENSITIVITY_SOURCE_NAMES = ("boiler", "beijing")
PARTS = ("table2", "table3", "sensitivity", "seeds", "cascade")
SPLITS = ("interpolation", "extrapolation")
RECIPES = tuple(CtsConfig.RECIPES)
SEED_COUNT = 3

# Options of `cts`, by the label of their row.
TABLE_2_VARIANTS: dict[str, Record] = {
    "Rand-LR": {"selection": "random", "mapping": "linear"},
    "Rand-RF": {"selection": "random", "mapping": "forest"},
    "Rand-DT": {"selection": "random", "mapping": "tree"},
    "DCS-LR": {"selection": "dcs", "mapping": "linear"},
    "DCS-RF": {"selection": "dcs", "mapping": "forest"},
    "DCS-DT": {"selection": "dcs", "mapping": "tree"},
    "VQ": {"vae": "timevqvae"},
}
TABLE_3_VARIANTS: dict[str, Record] = {
    "DCS-DT": {},
    "no NNS": {"nns": False},
    "no DCS": {"selection": "all"},
    "neither": {"nns": False, "selection": "all"},
}
DEFAULT_RECIPE_ABLATIONS: dict[str, Record] = {"no trend": {"trend": False}, "no carry": {"carry": False}}
SENSITIVITY_VARIANTS: dict[str, Record] = {
    **{f"k={cluster_count}": {"clusters": cluster_count} for cluster_count in (5, 10, 20, 50, 100, 150)},
    **{f"k1={fraction}": {"k1": fraction} for fraction in (0.2, 0.4, 0.6, 0.8)},
    **{f"k2={fraction}": {"k2": fraction} for fraction in (0.1, 0.2, 0.4, 0.6)},
}

# Returns one window for each target of an experiment.
type Method = Callable[[Experiment], Array]


def select_methods(part: str, source_name: str, recipes: Sequence[str]) -> dict[str, Method]:
    """Return the methods that `part` compares on `source_name` with `recipes`, by the label of their row."""

    def build_edit_methods(variants: dict[str, Record], allowed_recipes: Sequence[str]) -> dict[str, Method]:
        return {
            f"{recipe} {label}": partial(Experiment.generate_edits, recipe=recipe, options=options)
            for recipe in allowed_recipes
            if recipe in recipes
            for label, options in variants.items()
        }

    match part:
        case "table2":
            return {
                "validation": lambda experiment: experiment.windows.values[experiment.target_indices],
                "unedited": lambda experiment: experiment.original_values,
                **build_edit_methods(TABLE_2_VARIANTS, RECIPES),
                "default by rows": lambda experiment: experiment.generate_by_rows("cts"),
            }
        case "table3":
            return {
                **build_edit_methods(TABLE_3_VARIANTS, RECIPES),
                **build_edit_methods(DEFAULT_RECIPE_ABLATIONS, ["default"]),
            }
        case "sensitivity" if source_name in SENSITIVITY_SOURCE_NAMES:
            return build_edit_methods(SENSITIVITY_VARIANTS, ["default"])
        case "cascade":
            label = f"cascade {get_generator_spec('cascade').version} by rows"
            return {label: lambda experiment: experiment.generate_by_rows("cascade")}
    return {}


def measure_seeds(experiment: Experiment) -> dict[str, dict[str, float]]:
    """Return the default recipe's controllability in `experiment` for each seed, and the means."""
    methods: dict[str, Method] = {
        "edits": lambda seeded: seeded.generate_edits("default", {}),
        "by rows": lambda seeded: seeded.generate_by_rows("cts"),
    }
    rows: dict[str, dict[str, float]] = {}
    for label, method in methods.items():
        seed_rows = {
            f"{label}, seed {seed}": load_or_measure(
                _build_cache_key(experiment, f"{label} {seed}"),
                partial(_measure_controllability, replace(experiment, seed=seed), method),
            )
            for seed in range(SEED_COUNT)
        }
        rows |= seed_rows
        rows[f"{label}, mean"] = pd.DataFrame(seed_rows).mean(axis=1).to_dict()
    return rows


def measure_part(experiment: Experiment, part: str, recipes: Sequence[str]) -> dict[str, dict[str, float]]:
    """Return the rows of `part` for `recipes`; none if `part` does not apply to `experiment`."""
    if part == "seeds":
        return measure_seeds(experiment) if experiment.split == "interpolation" else {}
    return {
        label: load_or_measure(
            _build_cache_key(experiment, label), partial(_measure_scores, experiment, method)
        )
        for label, method in select_methods(part, experiment.source_name, recipes).items()
    }


def _measure_scores(experiment: Experiment, method: Method) -> dict[str, float]:
    return experiment.compute_scores(method(experiment))


def _measure_controllability(experiment: Experiment, method: Method) -> dict[str, float]:
    return experiment.compute_controllability(method(experiment))


def _build_cache_key(experiment: Experiment, label: str) -> str:
    version = get_generator_spec("cts").version
    return f"cts_tables/cts {version}/{experiment.source_name}/{experiment.split}/{label}"


def main() -> None:
    """Print a table for each selected source, split and part."""
    parser = argparse.ArgumentParser()
    parser.add_argument("parts", nargs="*", choices=PARTS, help="default: all")
    parser.add_argument("--data", nargs="+", default=SOURCE_NAMES, choices=SOURCE_NAMES)
    parser.add_argument("--split", nargs="+", default=SPLITS, choices=SPLITS)
    parser.add_argument("--recipe", nargs="+", default=RECIPES, choices=RECIPES)
    arguments = parser.parse_args()
    for source_name in arguments.data:
        for split in arguments.split:
            experiment = Experiment(source_name, split)
            for part in arguments.parts or PARTS:
                rows = measure_part(experiment, part, arguments.recipe)
                if rows:
                    print_table(f"{source_name}, {split}: {part}", rows)


if __name__ == "__main__":
    main()
