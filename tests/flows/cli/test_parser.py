"""The command line's arguments, and how it names them in errors."""

import subprocess
import sys

import pytest

from tailsmith.generators.registry import list_generator_names
from tailsmith_flows.cli.parser import build_parser, main


@pytest.mark.parametrize(
    ("arguments", "expected_prefix"),
    [
        (["list", "--store", __file__], "tailsmith: --store: "),
        (["prune", "--older-than", "6m"], "tailsmith: --older-than: '6m' could mean minutes or months"),
        (["prune", "--older-than", "soon"], "tailsmith: --older-than: 'soon' is not a duration"),
    ],
)
def test_error_names_flag_for_invalid_argument(arguments, expected_prefix, capsys):
    assert main(arguments) == 2
    assert capsys.readouterr().err.startswith(expected_prefix)


@pytest.mark.parametrize(
    ("arguments", "field", "expected_name"),
    [
        (["init", "a.csv"], "time_format", "--time-format"),
        (["init", "a.csv"], "scenario", "--scenario"),
        (["utility", "a/b"], "scenario", "SCENARIO"),
        (["utility", "a/b"], "target", "--target"),
        (["evaluate", "a/b"], "data", "DATA"),
        (["train", "a.yaml"], "options", "--option"),
    ],
)
def test_argument_name_follows_the_running_command(arguments, field, expected_name):
    assert build_parser().parse_args(arguments).argument_names[field] == expected_name


def test_generator_choices_come_from_registry(capsys):
    parser = build_parser()
    for name in list_generator_names():
        assert parser.parse_args(["train", "a.yaml", "--generator", name]).generator == name
    with pytest.raises(SystemExit, match="2"):
        parser.parse_args(["train", "a.yaml", "--generator", "absent"])
    assert f"--generator {{{','.join(list_generator_names())}}}" in capsys.readouterr().err


def test_help_neither_scans_entry_points_nor_imports_heavy_libraries():
    script = (
        "import importlib.metadata, sys; importlib.metadata.entry_points = None;"
        "from tailsmith_flows.cli.parser import build_parser; build_parser().format_help();"
        "print({'numpy', 'pydantic', 'prefect', 'torch'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"
