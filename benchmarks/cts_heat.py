"""`cts` on the heat test of `rare_weather`, with its default recipe and with the paper's.

python -m benchmarks.cts_heat
"""

from functools import partial

from benchmarks.commands import format_verdict, read_generated_frame, run_scenarios, write_yaml
from benchmarks.harness import RUNS_DIRECTORY, Record, load_or_measure, print_table
from benchmarks.rare_weather import prepare_inputs, score_generated_frame

OUTPUT_DIRECTORY = RUNS_DIRECTORY / "cts_heat"


def measure_recipe(recipe: str) -> Record:
    """Return the scores and the verdict of `cts` with `recipe`."""
    contract, scenario = prepare_inputs("heat", OUTPUT_DIRECTORY)
    [outcome] = run_scenarios(
        write_yaml(OUTPUT_DIRECTORY / "contract.yaml", contract),
        write_yaml(OUTPUT_DIRECTORY / "scenario.yaml", scenario),
        *("--generator", "cts", "--option", f"recipe={recipe}", "--store", OUTPUT_DIRECTORY / "store"),
    )
    return score_generated_frame("heat", read_generated_frame(outcome)) | {"gate": format_verdict(outcome)}


def main() -> None:
    """Print the scores of both recipes."""
    results = {
        recipe: load_or_measure(f"cts_heat/{recipe}", partial(measure_recipe, recipe))
        for recipe in ("default", "paper")
    }
    print_table("cts on held-out heat", results, transpose=True)


if __name__ == "__main__":
    main()
