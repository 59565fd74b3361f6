"""Installed checks: discovery, descriptions, and failing closed."""

import subprocess
import sys
import textwrap

import pytest

from tailsmith import TailsmithError
from tailsmith.contracts import Scenario
from tailsmith.gate.checks import BUILTIN_CHECKS
from tailsmith.gate.registry import BUILTIN_DESCRIPTIONS, get_check_description, list_external_check_versions
from tailsmith.pipeline.plan import build_task
from tests.support.gate import get_check

CHECK_SOURCE = """
from tailsmith.gate import Check, CheckPart

class ExampleCheck(Check):
    name = {name!r}
    description = "An example."

    def is_applicable(self, context):
        return {is_applicable}

    def measure(self, context):
        return {parts}
"""


def format_check_source(
    name="example", is_applicable="True", parts="[CheckPart(name=self.name, value=0, limit=1)]"
):
    return CHECK_SOURCE.format(name=name, is_applicable=is_applicable, parts=parts)


@pytest.fixture
def install_check(tmp_path, monkeypatch):
    """`install_check(source, name)` puts a package with that module and entry point on `sys.path`."""

    def install_package(source, name="example", package="checks"):
        directory = tmp_path / package
        metadata_directory = directory / f"{package}-1.2.dist-info"
        metadata_directory.mkdir(parents=True)
        (metadata_directory / "METADATA").write_text(f"Name: {package}\nVersion: 1.2\n")
        (metadata_directory / "entry_points.txt").write_text(
            f"[tailsmith.checks]\n{name} = example_check:ExampleCheck\n"
        )
        (directory / "example_check.py").write_text(source)
        monkeypatch.syspath_prepend(directory)

    yield install_package
    sys.modules.pop("example_check", None)


def validate_sample(trial):
    return trial.validate(trial.sample_real()[:30])


def test_builtin_descriptions_cover_builtin_checks():
    assert [check.name for check in BUILTIN_CHECKS] == list(BUILTIN_DESCRIPTIONS)


def test_description_lookup_imports_no_numerical_library():
    script = """
        import sys
        from tailsmith.gate.registry import get_check_description
        assert "Value distribution shift" in get_check_description("vds")
        assert "numpy" not in sys.modules
    """
    subprocess.run([sys.executable, "-c", textwrap.dedent(script)], check=True)


def test_description_comes_from_installed_check(install_check):
    assert get_check_description("example") == ""
    install_check(format_check_source())
    assert get_check_description("example") == "An example."


def test_description_is_empty_when_check_does_not_load(install_check):
    install_check("import absent_dependency")
    assert get_check_description("example") == ""


def test_versions_list_installed_checks_without_importing_them(install_check):
    assert list_external_check_versions() == []
    install_check(format_check_source())
    assert list_external_check_versions() == ["example (checks 1.2)"]
    assert "example_check" not in sys.modules


def test_request_hash_changes_when_check_is_installed(install_check, air, air_contract):
    scenario = Scenario.from_dict({"name": "all", "windows": 10})
    hash_without_check = build_task(air_contract, scenario, air, model_key="").request_hash
    install_check(format_check_source())
    assert build_task(air_contract, scenario, air, model_key="").request_hash != hash_without_check


def test_listing_raises_when_check_has_builtin_name(install_check):
    install_check(format_check_source("vds"), "vds")
    with pytest.raises(TailsmithError, match=r"tailsmith and checks 1\.2 both define the check 'vds'"):
        list_external_check_versions()


def test_gate_raises_when_two_packages_define_same_check(install_check, trial):
    install_check(format_check_source(), package="first")
    install_check(format_check_source(), package="second")
    with pytest.raises(TailsmithError, match="both define the check 'example'"):
        validate_sample(trial)


def test_installed_check_runs_after_builtin_checks(install_check, trial):
    install_check(format_check_source())
    verdict = validate_sample(trial)
    assert verdict.passed
    assert verdict.named("passed")[-1] == "example"


def test_verdict_omits_check_that_is_not_applicable(install_check, trial):
    install_check(format_check_source(is_applicable="False"))
    assert "example" not in [check.name for check in validate_sample(trial).checks]


@pytest.mark.parametrize(
    ("source", "expected_message"),
    [
        ("import absent_dependency", "No module named 'absent_dependency'; repair or uninstall checks 1.2"),
        ("class ExampleCheck: ...", "is not a subclass of tailsmith.gate.Check"),
        (format_check_source("other"), "its name is 'other', but its entry point's is 'example'"),
        (format_check_source(is_applicable="{}['key']"), "KeyError: 'key'"),
        (format_check_source(is_applicable="None"), "is_applicable returned None"),
        (format_check_source(parts="1 / 0"), "ZeroDivisionError"),
        (format_check_source(parts="[]"), "measure returned no parts"),
        (format_check_source(parts="[CheckPart(name='a', value=float('nan'), limit=1)]"), "must be finite"),
        (format_check_source(parts="[CheckPart(name='a', value=5, limit=-1)]"), "must be positive"),
    ],
    ids=[
        "import",
        "class",
        "name",
        "applicable-raises",
        "applicable-none",
        "raises",
        "empty",
        "nan",
        "negative",
    ],
)
def test_gate_rejects_data_when_installed_check_is_broken(install_check, trial, source, expected_message):
    install_check(source)
    verdict = validate_sample(trial)
    assert verdict.named("failed") == ["example"]
    assert expected_message in get_check(verdict, "example").detail
