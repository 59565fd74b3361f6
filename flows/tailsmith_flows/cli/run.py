"""The commands that run a flow: `demo`, `run` and `train`."""

import contextlib
import importlib
import json
import os
import shlex
import sys
from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path

from tailsmith.contracts.expectation_process import use_expectation_process
from tailsmith.errors import InputError
from tailsmith.generators.registry import DEFAULT_GENERATOR, get_generator_spec
from tailsmith.generators.settings import Settings
from tailsmith.pipeline.job import Job
from tailsmith.pipeline.plan import plan_run, start_run
from tailsmith.store import Store
from tailsmith_flows.cli.output import EXIT_SUCCESS, enable_progress_logging, print_outcomes
from tailsmith_flows.garbage_collection import suspend_garbage_collection
from tailsmith_flows.outcome import IncompleteRunError, find_unchanged_outcome
from tailsmith_flows.preloading import GENERATION_MODULES, VALIDATION_MODULES
from tailsmith_flows.server import start_embedded_server


def run_command(options: Namespace) -> int:
    """Generate, gate and publish each scenario in `options`, print the outcomes, and return the exit code."""
    job = build_job(options)
    _configure_logging()
    plan, windows = plan_run(job)

    # If every scenario is unchanged, exit without the seconds that Prefect and torch take to start.
    cached_outcomes = [find_unchanged_outcome(job, task) for task in plan.tasks]
    if all(cached_outcomes):
        with contextlib.suppress(OSError):  # a read-only store can still report `unchanged`
            start_run(plan, windows)
        return print_outcomes([outcome for outcome in cached_outcomes if outcome], options.json)

    with _prepare_flow(options.owns_process, runs_gate=True):
        from tailsmith_flows.flows import run_flow, use_started_plan

        start_run(plan, windows)
        try:
            with use_started_plan(plan):
                outcomes = run_flow(job)
        except IncompleteRunError as error:
            print_outcomes(error.outcomes, options.json)
            raise
    return print_outcomes(outcomes, options.json)


def train_command(options: Namespace) -> int:
    """Train a model for the contract in `options` unless it is in the store, and print its key."""
    job = build_job(options)
    _configure_logging()
    plan, windows = plan_run(job)

    with _prepare_flow(options.owns_process, runs_gate=False):
        from tailsmith_flows.flows import train_flow, use_started_plan

        start_run(plan, windows)
        with use_started_plan(plan):
            model_key = train_flow(job)
    print(json.dumps({"model": model_key}) if options.json else model_key)
    return EXIT_SUCCESS


def demo_command(options: Namespace) -> int:
    """Write the demo's inputs to `options.output_directory`, and run them as `run_command` does."""
    from tailsmith.demo import write_demo_files

    directory = options.output_directory
    contract_file, scenario_file = write_demo_files(Path(directory))
    print(f"The demo's source is SIMULATED air quality. Its files are in {directory}/", file=sys.stderr)
    exit_code = run_command(
        Namespace(**vars(options), contract=str(contract_file), scenarios=[str(scenario_file)], source=None)
    )
    if exit_code == EXIT_SUCCESS and not options.json:
        store_flag = f" --store {shlex.quote(options.store)}" if options.store else ""
        print(f"\nNext: tailsmith report simulated-air/heatwave{store_flag}")
    return exit_code


def build_job(options: Namespace) -> Job:
    """Return the job for the parsed `options` of `run`, `train`, `demo` or `utility`."""
    setting_values = {
        name: getattr(options, name) for name in ("generator", "effort") if getattr(options, name)
    }
    if options.option:
        setting_values["options"] = _parse_generator_options(options.generator, options.option)
    model_key = getattr(options, "model", None)
    if model_key and setting_values:
        raise InputError(
            "--model names a trained model, so --generator, --effort and --option cannot apply; "
            "drop one or the other"
        )
    return Job(
        contract=options.contract,
        scenarios=getattr(options, "scenarios", []),
        store=Store(options.store).uri,
        source=options.source,
        settings=Settings(**setting_values),
        model=model_key,
        accept_schema=getattr(options, "accept_schema", False),
    )


def _configure_logging() -> None:
    """Show Tailsmith's progress messages on standard error, and leave Prefect's log to its web UI."""
    os.environ.setdefault("PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL", "CRITICAL")
    enable_progress_logging()


def _parse_generator_options(generator: str | None, pairs: list[str]) -> dict[str, str]:
    """Return the KEY=VALUE strings in `pairs` as a dictionary, once `generator` has accepted them."""
    generator_options = {}
    for pair in pairs:
        key, separator, value = pair.partition("=")
        if not separator:
            raise InputError(f"write {pair!r} as KEY=VALUE, such as mapping=forest", field="options")
        generator_options[key] = value
    get_generator_spec(generator or DEFAULT_GENERATOR).validate_options(generator_options)
    return generator_options


@contextlib.contextmanager
def _prepare_flow(owns_process: bool, *, runs_gate: bool) -> Iterator[None]:
    """Start the processes that a flow needs, import its modules meanwhile, and validate TAILSMITH_DEVICE.

    The device is the last input that can be invalid, so enter this before anything is written to the store.

    Args:
        owns_process: Whether the process is this command's own. Only then do the imports change the garbage
            collector's state, and does Great Expectations get a child process.
        runs_gate: Whether the flow validates windows.
    """
    server = start_embedded_server()
    with contextlib.ExitStack() as processes:
        with suspend_garbage_collection() if owns_process else contextlib.nullcontext():
            from tailsmith.generators.training.devices import select_device

            select_device()
            importlib.import_module("tailsmith_flows.flows")
            if owns_process and runs_gate:  # not earlier, because the server's start-up takes the second core
                processes.enter_context(use_expectation_process())
            for module_name in (*GENERATION_MODULES, *(VALIDATION_MODULES if runs_gate else ())):
                importlib.import_module(module_name)
        if server:
            server.wait_until_ready()
        yield
