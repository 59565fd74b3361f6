"""What partial windows add, on the suite's daily air quality in India under its inferred contract.

python -m benchmarks.partial_windows
"""

from dataclasses import replace
from functools import partial

from ruamel.yaml import YAML

from benchmarks.fidelity import compute_detection_aucs
from benchmarks.harness import Record, load_or_measure, print_table
from benchmarks.suite import CACHE_PREFIX, SUITE_DIRECTORY
from tailsmith.autodetect import infer_contract
from tailsmith.generators.model import Model
from tailsmith.generators.settings import Settings
from tailsmith.synthesizer import Synthesizer
from tailsmith.windows.tables import frame_to_window_values


def measure_training(*, uses_partial: bool) -> Record:
    """Train with or without the partial windows, and score the starter scenario and its controls."""
    path = str(SUITE_DIRECTORY / "india.parquet")
    inferred = infer_contract(path, path, {})
    windows = inferred.windows if uses_partial else replace(inferred.windows, partial=None)
    synthesizer = Synthesizer(Model.fit(windows, Settings()), windows)
    scenario = YAML(typ="safe").load(inferred.scenario_yaml)
    frame = synthesizer.generate(scenario)
    verdict = synthesizer.validate(frame)
    result: Record = {
        "complete_windows": len(windows.training),
        "partial_windows": len(windows.partial.start) if windows.partial else 0,
        "failed_checks": ", ".join(verdict.named("failed")),
    }
    result |= {
        check.name: check.value for check in verdict.checks if check.name in ("vds", "fdds", "dynamics")
    }

    schema = windows.schema
    population = frame_to_window_values(synthesizer.generate(windows=scenario["windows"]), schema)
    real = windows.values[:, :, schema.signal_channels]
    generated = population[:, schema.signal_channels].reshape(-1, *real.shape[1:])
    result["detection_auc"], result["held_out_auc"] = compute_detection_aucs(
        real, windows.block, windows.held_out, generated
    )
    return result


def main() -> None:
    """Print the results of both trainings, measuring those that are not cached."""
    rows = {
        name: load_or_measure(
            f"{CACHE_PREFIX}/partial_windows/{name}", partial(measure_training, uses_partial=uses_partial)
        )
        for name, uses_partial in (("with", True), ("without", False))
    }
    print_table("India, with and without partial windows", rows)


if __name__ == "__main__":
    main()
