"""Runs every CPU benchmark, each in its own process. It takes hours, and resumes from cached results.

python -m benchmarks
"""

import subprocess
import sys

from benchmarks.harness import REPOSITORY_ROOT

MODULE_NAMES = (
    *("speed", "metrics_speed", "rare_weather", "peers", "machine_faults", "padts_table", "gate"),
    *("cts_gate", "cts_heat", "cts_speed", "cts_tables", "padts_targets", "padts_study"),
    *("service", "ingest", "exports", "large", "series", "utility", "suite", "tutorial"),
    *("maintenance", "partial_windows"),
)

if __name__ == "__main__":
    for module_name in MODULE_NAMES:
        print(f"\n{module_name}", flush=True)
        subprocess.run([sys.executable, "-m", f"benchmarks.{module_name}"], cwd=REPOSITORY_ROOT, check=True)
