"""The arguments of every command, and the program's entry point.

A command's module is imported only when the command runs, so that `--help` and light commands start fast.
The command `name` is implemented by the function `<name>_command(options)`, which returns the exit code.
"""

import importlib
import os
import traceback
from argparse import ArgumentParser
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple, get_args

from tailsmith.errors import InputError
from tailsmith.generators.registry import DEFAULT_GENERATOR, list_generator_names
from tailsmith.generators.settings import Effort
from tailsmith_flows.cli.output import (
    EXIT_BAD_INPUT,
    EXIT_FAILURE,
    EXIT_INTERRUPTED,
    print_error,
)
from tailsmith_flows.garbage_collection import reduce_garbage_collection

SERVICE_PARTS = ("server", "pools", "deployments", "cpu", "gpu")
# The arguments of `init` that set the contract's `csv` keys of the same names.
DIALECT_ARGUMENTS = ("delimiter", "decimal", "thousands", "encoding", "skip_rows", "sheet")
# The arguments of `init` that set the contract's top-level keys of the same names.
OVERRIDE_ARGUMENTS = (
    *("name", "time", "time_format", "timezone", "entity", "long", "frequency", "window"),
    *("signals", "conditions", "missing", "where", "train_until"),
    *("quality_flags", "amount", "counter_jumps", "exclude"),
)

# The Python API's arguments that some command stores under another name.
_ARGUMENT_ALIASES = {"options": "--option", "data": "DATA"}
_SERVICE_FILE_HELP = "the service file (default: $TAILSMITH_SERVICE, or ./service.yaml)"
_VERSION_OR_RUN_HELP = (
    "a version such as beijing/heatwave@3 (without @N, the latest), or the path of a rejected run"
)


class _GeneratorNames:
    """The choices of `--generator`. Installed packages are scanned only when argparse iterates over it."""

    def __iter__(self) -> Iterator[str]:
        return iter(list_generator_names())


def _add_contract_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("contract", metavar="CONTRACT", help="the YAML file that describes the source")
    _add_source_argument(parser)


def _add_source_argument(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--source", metavar="PATH", help="read this file, directory or glob instead of the contract's source"
    )


def _add_training_arguments(parser: ArgumentParser) -> None:
    generator_action = parser.add_argument("--generator", help=f"default: {DEFAULT_GENERATOR}")
    generator_action.choices = _GeneratorNames()  # set afterwards, as add_argument would iterate over it
    parser.add_argument("--effort", choices=get_args(Effort), help="how long to train (default: standard)")
    parser.add_argument(
        "--option", action="append", metavar="KEY=VALUE", help="an option of the generator; may be repeated"
    )


def _add_model_argument(parser: ArgumentParser) -> None:
    parser.add_argument("--model", metavar="KEY", help="use the trained model with this key")


def _add_version_or_run_argument(parser: ArgumentParser) -> None:
    parser.add_argument("ref", metavar="REF", help=_VERSION_OR_RUN_HELP)


def _add_numbered_version_argument(parser: ArgumentParser) -> None:
    parser.add_argument("ref", metavar="REF", help="a version with its number, such as beijing/heatwave@3")


def _add_demo_arguments(parser: ArgumentParser) -> None:
    _add_training_arguments(parser)
    parser.add_argument(
        "--output-directory",
        default="tailsmith-demo",
        metavar="DIRECTORY",
        help="where to write the demo's source, contract and scenario (default: %(default)s)",
    )


def _add_init_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "data", metavar="DATA", help="a Parquet or CSV file, a directory, a glob or an s3:// URL"
    )
    parser.add_argument(
        "-o",
        "--output",
        metavar="CONTRACT",
        default="contract.yaml",
        help="where to write the contract (default: %(default)s)",
    )
    parser.add_argument(
        "--scenario", metavar="FILE", help="where to write the scenario (default: beside the contract)"
    )
    parser.add_argument("--force", action="store_true", help="overwrite those files if they exist")

    overrides = parser.add_argument_group(
        "overrides of inferred values", "A list option with no values means none, as in --entity."
    )
    for flag, metavar, help_text in (
        ("--time", "COLUMN", "the time column, or several such as a date and a time of day"),
        ("--entity", "COLUMN", "the columns that identify a series"),
        ("--long", "COLUMN", "for long format: the column of parameter names, then the column of values"),
        ("--signals", "COLUMN", "the columns to generate"),
        (
            "--conditions",
            "COLUMN[:HOW]",
            "the columns that a scenario may set; HOW is a summary, such as sum or any, or category",
        ),
        ("--bounds", "COLUMN=MIN:MAX", "the valid range of a column; either end may be omitted"),
        ("--missing", "VALUE", "sentinel values that mean a missing reading"),
        ("--quality-flags", "COLUMN", "the columns that mark readings as valid or invalid"),
        ("--amount", "COLUMN", "the columns that hold an amount per logging interval, such as energy"),
        ("--exclude", "GLOB", "the files to leave out, by their paths within DATA"),
        ("--where", "FILTER", "use only the rows that match, such as 'quality >= 1'"),
    ):
        overrides.add_argument(flag, nargs="*", action="extend", metavar=metavar, help=help_text)
    for flag, metavar, help_text in (
        ("--name", "NAME", "the source's name in the store"),
        ("--time-format", "FORMAT", "such as '%%d/%%m/%%Y %%H:%%M' or epoch_ms"),
        ("--timezone", "ZONE", "such as Europe/Rome"),
        ("--frequency", "DURATION", "the time between steps, such as 15min"),
        ("--train-until", "TIME", "hide later rows from the generator and the gate"),
        ("--counter-jumps", "{keep,drop}", "for an increase that may be a real extreme or a swapped meter"),
        ("--delimiter", "CHAR", "the CSV delimiter, such as ';' or tab"),
        ("--decimal", "CHAR", "the decimal separator of numbers stored as text"),
        ("--thousands", "CHAR", "the thousands separator of numbers stored as text"),
        ("--encoding", "NAME", "the CSV encoding"),
        ("--sheet", "NAME", "the sheet of a workbook"),
    ):
        overrides.add_argument(flag, metavar=metavar, help=help_text)
    overrides.add_argument("--window", type=int, metavar="STEPS", help="the length of a window")
    overrides.add_argument(
        "--skip-rows", type=int, metavar="N", help="the number of lines above the CSV header"
    )


def _add_run_arguments(parser: ArgumentParser) -> None:
    _add_train_arguments(parser)
    parser.add_argument(
        "scenarios", metavar="SCENARIO", nargs="+", help="YAML files that describe the data to generate"
    )
    _add_model_argument(parser)
    parser.add_argument(
        "--accept-schema", action="store_true", help="make a version the latest even if its schema changed"
    )


def _add_train_arguments(parser: ArgumentParser) -> None:
    _add_contract_arguments(parser)
    _add_training_arguments(parser)


def _add_validate_arguments(parser: ArgumentParser) -> None:
    _add_contract_arguments(parser)
    parser.add_argument(
        "scenarios", metavar="SCENARIO", nargs=1, help="the YAML file that the windows should satisfy"
    )
    parser.add_argument("data", metavar="DATA", help="a Parquet file, directory or glob of windows")


def _add_evaluate_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "target", metavar="REF|DATA", help="a version; or, with --contract, a Parquet file, directory or glob"
    )
    parser.add_argument("--contract", help="the contract of the real source to compare DATA with")
    parser.add_argument("--scenario", help="the scenario that DATA was generated for (default: none)")
    parser.add_argument("--fast", action="store_true", help="skip the metrics that train a model")
    _add_source_argument(parser)


def _add_task_arguments(parser: ArgumentParser, default_task: str | None) -> None:
    parser.add_argument(
        "--task",
        choices=("detect", "forecast", "regress"),
        default=default_task,
        help=f"what the downstream model does (default: {default_task or 'from the scenario'})",
    )
    parser.add_argument(
        "--target",
        metavar="NAME",
        help="a condition to classify or regress, or a signal to forecast (default: from the scenario)",
    )
    parser.add_argument(
        "--estimator",
        metavar="MODULE:NAME",
        help="a scikit-learn estimator, or a class or function that returns one, as the downstream model",
    )


def _add_augment_arguments(parser: ArgumentParser) -> None:
    _add_train_arguments(parser)
    parser.add_argument(
        "scenarios", metavar="SCENARIO", nargs=1, help="the YAML file that describes the rare condition"
    )
    parser.add_argument(
        "-o",
        "--output-directory",
        default="augmented",
        metavar="DIRECTORY",
        help="a new or empty directory for the training and test sets (default: %(default)s)",
    )
    _add_task_arguments(parser, default_task="detect")
    _add_model_argument(parser)


def _add_utility_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("ref", metavar="REF|CONTRACT", help="a version, a rejected run or a contract")
    parser.add_argument(
        "scenario", metavar="SCENARIO", nargs="?", help="with a contract: the scenario to generate"
    )
    _add_task_arguments(parser, default_task=None)
    parser.add_argument(
        "--seeds", type=int, default=5, metavar="N", help="the number of random seeds (default: %(default)s)"
    )
    parser.add_argument(
        "--added",
        type=int,
        metavar="N",
        help="windows that each method adds (default: all, up to the number of real training windows)",
    )
    parser.add_argument(
        "--events",
        type=int,
        nargs="+",
        default=(),
        metavar="N",
        help="repeat with only N real rare events, training a generator for each N",
    )
    parser.add_argument("--report", action="store_true", help="add the result to the version's report")
    _add_source_argument(parser)
    _add_training_arguments(parser)
    _add_model_argument(parser)


def _add_report_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("ref", metavar="REF", nargs="?", help=_VERSION_OR_RUN_HELP)
    parser.add_argument(
        "--examples", action="store_true", help="draw real windows beside generated ones, in a temporary file"
    )
    parser.add_argument("--no-open", action="store_true", help="print the path without opening a browser")


def _add_withdraw_arguments(parser: ArgumentParser) -> None:
    _add_numbered_version_argument(parser)
    parser.add_argument("--reason", default="", help="text that 'list' and 'show' print with the version")


def _add_prune_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--older-than", default="30d", metavar="AGE", help="the minimum age to remove (default: %(default)s)"
    )
    parser.add_argument("--dry-run", action="store_true", help="only print what would be removed")


def _add_serve_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("service", metavar="SERVICE", nargs="?", help=_SERVICE_FILE_HELP)
    parser.add_argument(
        "--only", action="append", choices=SERVICE_PARTS, help="run only this part; may be repeated"
    )


def _add_request_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("contract", metavar="NAME", help="the name of one of the service's contracts")
    parser.add_argument(
        "scenario",
        metavar="SCENARIO",
        nargs="?",
        help="a YAML file; if omitted, refresh the contract's scheduled scenarios now",
    )
    parser.add_argument("--service", help=f"{_SERVICE_FILE_HELP}; if omitted, $PREFECT_API_URL has priority")
    parser.add_argument("--wait", action="store_true", help="wait for the result, and exit as 'run' does")


class _Command(NamedTuple):
    """A subcommand. `module` is the module of this package that implements it."""

    name: str
    module: str
    add_arguments: Callable[[ArgumentParser], None] | None
    summary: str


_COMMANDS = (
    _Command("demo", "run", _add_demo_arguments, "run the whole pipeline on simulated air-quality data"),
    _Command("init", "source", _add_init_arguments, "infer a contract and a first scenario from your data"),
    _Command(
        "inspect", "source", _add_contract_arguments, "show a source's coverage, gaps and rare conditions"
    ),
    _Command("run", "run", _add_run_arguments, "train if needed, then generate, validate and publish"),
    _Command("train", "run", _add_train_arguments, "train a model and print its key"),
    _Command("validate", "evaluate", _add_validate_arguments, "run the gate on windows made by any tool"),
    _Command("evaluate", "evaluate", _add_evaluate_arguments, "print every metric for a version or a file"),
    _Command("augment", "evaluate", _add_augment_arguments, "write a weighted training set and a test set"),
    _Command(
        "utility",
        "evaluate",
        _add_utility_arguments,
        "test whether generated windows help a downstream model",
    ),
    _Command("list", "versions", None, "list the versions, stale datasets and recent rejections"),
    _Command("show", "versions", _add_version_or_run_argument, "print a version's checks and lineage"),
    _Command("report", "versions", _add_report_arguments, "open a version's report, or the store's index"),
    _Command("verify", "versions", _add_version_or_run_argument, "verify the checksums of a version's files"),
    _Command(
        "withdraw", "versions", _add_withdraw_arguments, "retract a version; it stays readable by number"
    ),
    _Command(
        "promote", "versions", _add_numbered_version_argument, "let a version with a new schema be the latest"
    ),
    _Command("prune", "versions", _add_prune_arguments, "remove old rejected runs, unused models and drafts"),
    _Command("serve", "service", _add_serve_arguments, "run the server, its workers and the schedules"),
    _Command("request", "service", _add_request_arguments, "submit a scenario to a running service"),
)


def build_parser() -> ArgumentParser:
    """Return the parser of the `tailsmith` program."""
    parser = ArgumentParser(
        prog="tailsmith",
        description="Validated, versioned synthetic sensor data for rare conditions.",
        epilog="Exit codes: 0 success, 1 failure, 2 bad input, 3 rejected by the gate.",
    )
    subparsers = parser.add_subparsers(required=True, metavar="COMMAND")
    for command in _COMMANDS:
        subparser = subparsers.add_parser(
            command.name, help=command.summary, description=command.summary, allow_abbrev=False
        )
        if command.add_arguments:
            command.add_arguments(subparser)
        if command.module != "service":  # the service file names the service's store
            subparser.add_argument(
                "--store",
                metavar="URI",
                help="a directory or an s3:// URL (default: $TAILSMITH_STORE, or ./tailsmith-store)",
            )
        subparser.add_argument("--json", action="store_true", help="print only JSON, one object per line")
        subparser.set_defaults(command=command, argument_names=_get_argument_names(subparser))
    return parser


def _get_argument_names(parser: ArgumentParser) -> dict[str, str]:
    """Return how `parser` spells each argument, such as {"store": "--store", "ref": "REF"}."""
    argument_names = dict(_ARGUMENT_ALIASES)
    for action in parser._actions:
        is_flag = bool(action.option_strings)
        argument_names[action.dest] = action.option_strings[-1] if is_flag else str(action.metavar)
    return argument_names


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command in `arguments` (default: `sys.argv[1:]`), and return its exit code."""
    options = build_parser().parse_args(arguments)
    options.owns_process = arguments is None  # otherwise it was called from Python
    if options.owns_process:
        reduce_garbage_collection()
    try:
        module = importlib.import_module(f"tailsmith_flows.cli.{options.command.module}")
        exit_code: int = getattr(module, f"{options.command.name}_command")(options)
    except Exception as error:
        if os.environ.get("TAILSMITH_DEBUG"):
            traceback.print_exc()
        print_error(error, options.argument_names)
        return EXIT_BAD_INPUT if isinstance(error, InputError) else EXIT_FAILURE
    except KeyboardInterrupt:
        return EXIT_INTERRUPTED
    return exit_code
