"""Running the command line inside the test process, and inputs that the command tests share."""

import io
import json
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import dataclass
from pathlib import Path

from tailsmith.contracts import Thresholds
from tailsmith.gate.config import SAMPLING
from tailsmith_flows.cli.parser import main

# For a model that is too briefly trained to pass the statistical checks.
LENIENT_THRESHOLDS = dict.fromkeys(Thresholds.model_fields, 100)
# The smallest contract that can be trained on. A run takes a third of the time of one on the demo's.
TINY_CONTRACT = {
    "name": "tiny",
    "source": "tiny.parquet",
    "time": "timestamp",
    "window": 6,
    "signals": ["o3"],
    "conditions": ["temperature"],
}
HEATWAVE_CONDITIONS = {"temperature": {"min": 27, "max": 31}}
WARM_CONDITIONS = {"temperature": {"min": 3, "max": 7}}  # of the tiny source, which is recorded in winter
WARM_SCENARIO = {"name": "warm", "windows": 100, "seed": 7, "when": WARM_CONDITIONS}


@dataclass
class CommandResult:
    """The exit code and the output of one command."""

    exit_code: int
    stdout: str
    stderr: str

    @property
    def json_lines(self):
        """Each line of `--json` output, parsed."""
        return [json.loads(line) for line in self.stdout.splitlines()]

    @property
    def failure_details(self):
        """Standard error and every failed check, for an assertion's message."""
        failed_checks = [
            check for outcome in self.json_lines for check in outcome["checks"] if check["passed"] is False
        ]
        check_lines = ["{name}: {value} / {limit}: {detail}\n".format(**check) for check in failed_checks]
        return self.stderr + "".join(check_lines)


def run_in_process(*arguments):
    """Run `tailsmith` with `arguments`, each converted to a string, and return its `CommandResult`."""
    with redirect_stdout(io.StringIO()) as stdout, redirect_stderr(io.StringIO()) as stderr:
        exit_code = main([str(argument) for argument in arguments])
    return CommandResult(exit_code, stdout.getvalue(), stderr.getvalue())


def append_lenient_thresholds(scenario_file):
    """Add `LENIENT_THRESHOLDS` to the YAML file `scenario_file`."""
    with Path(scenario_file).open("a") as stream:
        print("thresholds:", LENIENT_THRESHOLDS, file=stream)


def reduce_supplementary_windows(monkeypatch):
    """Make the gate supplement a small request to fewer windows. Use it only with `LENIENT_THRESHOLDS`."""
    monkeypatch.setitem(vars(SAMPLING), "min_candidate_windows", 100)


def read_files(directory, pattern="*"):
    """Return the content of each file under `directory` whose name matches `pattern`, by relative path."""
    files = [path for path in Path(directory).rglob(pattern) if path.is_file()]
    return {path.relative_to(directory).as_posix(): path.read_bytes() for path in files}
