"""Times `generate` on Beijing for each scenario on standard input, for `benchmarks.sampling_speed`.

python benchmarks/sampling_worker.py MODEL_DIRECTORY CONTRACT SOURCE

It uses only the public API of the Tailsmith on PYTHONPATH, so that it runs with a release too.
"""

import json
import sys
import time
from pathlib import Path

import pandas as pd

import tailsmith


def main() -> None:
    """Train a model unless one is saved, and print the times of each line's scenario as JSON."""
    model_directory, contract_path, source_path = sys.argv[1:]
    if not Path(model_directory).exists():
        # Quick effort has the networks and the resampling of the standard one, so it samples as fast.
        tailsmith.fit(pd.read_parquet(source_path), contract_path, effort="quick").save(model_directory)
    synthesizer = tailsmith.load_model(model_directory)
    for line in sys.stdin:
        start_time = time.perf_counter()
        start_cpu_time = time.process_time()
        synthesizer.generate(json.loads(line))
        cpu_seconds = time.process_time() - start_cpu_time
        print(
            json.dumps({"seconds": time.perf_counter() - start_time, "cpu_seconds": cpu_seconds}), flush=True
        )


if __name__ == "__main__":
    main()
