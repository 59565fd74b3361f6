"""The service's latency and throughput on Beijing's saved model. It needs an idle machine.

python -m benchmarks.service [--queued 50] [--distinct 5] [--batch 4] [--effort standard]
"""

import argparse
import contextlib
import json
import shutil
import time
from collections import Counter
from collections.abc import Callable, Iterator
from functools import cache, partial

from benchmarks.commands import run_tailsmith, write_yaml
from benchmarks.harness import (
    CONTRACTS_DIRECTORY,
    DATA_DIRECTORY,
    RUNS_DIRECTORY,
    Record,
    load_or_measure,
    print_table,
)
from tailsmith.store import Store
from tailsmith.store.versions import list_datasets, list_versions
from tests.support.service import RunningService

OUTPUT_DIRECTORY = RUNS_DIRECTORY / "service"
CONTRACT_PATH = CONTRACTS_DIRECTORY / "beijing" / "contract.yaml"
SOURCE_PATH = DATA_DIRECTORY / "beijing.parquet"
HEATWAVE: Record = {"windows": 2000, "when": {"TEMP": {"min": 29, "max": 33}}}
POOL_NAMES = ("cpu", "gpu")
# A request that ends in any other state counts as lost.
VERDICT_STATE_NAMES = ("Completed", "Unchanged", "Rejected")

type Measurement = Callable[[RunningService], Record]


@contextlib.contextmanager
def start_service(effort: str, worker_count: int) -> Iterator[RunningService]:
    """Yield a service with `worker_count` concurrent runs per pool.

    Its store holds the model trained at `effort`, and no version.
    """
    directory = OUTPUT_DIRECTORY / effort
    for stale_directory in ("store/datasets", "store/rejected", ".tailsmith"):
        shutil.rmtree(directory / stale_directory, ignore_errors=True)
    config = {
        "store": "store",
        "contracts": [{"file": str(CONTRACT_PATH), "source": str(SOURCE_PATH), "effort": effort}],
        "workers": dict.fromkeys(POOL_NAMES, worker_count),
    }
    service = RunningService(directory, config)

    def has_workers() -> bool:
        return all(service.api.post(f"/work_pools/{pool}/workers/filter").json() for pool in POOL_NAMES)

    try:
        service.wait_until(has_workers)
        yield service
    finally:
        service.stop()


def measure_single_request(service: RunningService) -> Record:
    """Return the time and status of one `tailsmith request --wait` to `service`."""
    write_yaml(service.directory / "single.yaml", HEATWAVE | {"name": "single", "seed": 7})
    start_time = time.perf_counter()
    result = service.run_command("request", "beijing", "single.yaml", "--wait", "--json")
    return {"seconds": time.perf_counter() - start_time, "status": json.loads(result.stdout)["status"]}


def measure_queue(service: RunningService, prefix: str, request_count: int, scenario_count: int) -> Record:
    """Submit requests all at once, and return their throughput and final states.

    Args:
        service: Receives the requests.
        prefix: The start of the scenarios' names.
        request_count: The number of requests.
        scenario_count: The number of distinct scenarios among them.
    """
    start_time = time.perf_counter()
    seeds = [index % scenario_count for index in range(request_count)]
    run_ids = [
        service.submit_request("beijing", HEATWAVE | {"name": f"{prefix}-{seed}", "seed": seed})
        for seed in seeds
    ]
    state_counts = Counter(service.wait_for_final_state(run_id)["name"] for run_id in run_ids)
    seconds = time.perf_counter() - start_time

    store = Store(service.directory / "store")
    datasets = [dataset for dataset in list_datasets(store) if f"/{prefix}-" in dataset]
    versions = [version for dataset in datasets for version in list_versions(store, dataset)]
    return {
        "seconds": seconds,
        "requests_per_minute": 60 * request_count / seconds,
        **state_counts,
        "lost": request_count - sum(state_counts[name] for name in VERDICT_STATE_NAMES),
        "intact_versions": sum(not version.verify_files() for version in versions),
    }


def run_measurements(
    effort: str, worker_count: int, measurements: dict[str, Measurement]
) -> dict[str, Record]:
    """Return the results of `measurements` on one service with `effort` and `worker_count`, by label."""
    with contextlib.ExitStack() as stack:
        # The service starts only if a result is not cached.
        get_service = cache(lambda: stack.enter_context(start_service(effort, worker_count)))

        def run_measurement(label: str) -> Record:
            return measurements[label](get_service())

        return {
            label: load_or_measure(f"service/{effort}/{label}", partial(run_measurement, label))
            for label in measurements
        }


def main() -> None:
    """Train the model if necessary, and print the results with one worker per pool and with two."""
    parser = argparse.ArgumentParser()
    parser.add_argument("--queued", type=int, default=50, help="the number of requests in the long queue")
    parser.add_argument("--distinct", type=int, default=5, help="the number of scenarios among them")
    parser.add_argument("--batch", type=int, default=4, help="the number of requests for throughput")
    parser.add_argument("--effort", default="standard")
    arguments = parser.parse_args()
    effort = arguments.effort
    flags = ("--source", SOURCE_PATH, "--effort", effort, "--store", OUTPUT_DIRECTORY / effort / "store")
    load_or_measure(
        f"service/{effort}/training", lambda: run_tailsmith("train", CONTRACT_PATH, *flags).seconds
    )

    measure_batch = partial(
        measure_queue, prefix="batch", request_count=arguments.batch, scenario_count=arguments.batch
    )
    measure_long_queue = partial(
        measure_queue, prefix="queue", request_count=arguments.queued, scenario_count=arguments.distinct
    )
    one_worker_measurements: dict[str, Measurement] = {
        "one request": measure_single_request,
        f"{arguments.batch} requests, one worker": measure_batch,
    }
    print_table("One worker per pool", run_measurements(effort, 1, one_worker_measurements))
    two_worker_measurements: dict[str, Measurement] = {
        f"{arguments.batch} requests, two workers": measure_batch,
        f"{arguments.queued} queued for {arguments.distinct} scenarios": measure_long_queue,
    }
    print_table("Two workers per pool", run_measurements(effort, 2, two_worker_measurements))


if __name__ == "__main__":
    main()
