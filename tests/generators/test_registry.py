"""Looking up generators, including those of faulty plugins."""

import logging
import subprocess
import sys

import pytest

from tailsmith.errors import InputError
from tailsmith.generators import registry
from tailsmith.generators.registry import Capability, GeneratorSpec, get_generator_spec, list_generator_names
from tailsmith.generators.settings import Settings

BUILTIN_NAMES = ["cascade", "cts", "padts"]
SPEC_SOURCE = """
from tailsmith.generators.plugin import GeneratorSpec
SPEC = GeneratorSpec("custom", "missing_module:Generator", version=1)
"""


@pytest.fixture
def install_plugin(tmp_path, monkeypatch):
    """`install_plugin(package, generator_name, source)` installs a module whose `SPEC` is an entry point."""
    packages = []

    def install(package, generator_name, source):
        (tmp_path / f"{package}.py").write_text(source)
        metadata_directory = tmp_path / f"{package}-1.0.dist-info"
        metadata_directory.mkdir()
        (metadata_directory / "METADATA").write_text(f"Name: {package}\nVersion: 1.0\n")
        (metadata_directory / "entry_points.txt").write_text(
            f"[tailsmith.generators]\n{generator_name} = {package}:SPEC\n"
        )
        packages.append(package)
        monkeypatch.syspath_prepend(tmp_path)
        registry._discover_entry_points.cache_clear()

    yield install
    registry._discover_entry_points.cache_clear()
    for package in packages:
        sys.modules.pop(package, None)


def assert_builtin_generators_work():
    assert [get_generator_spec(name).name for name in BUILTIN_NAMES] == BUILTIN_NAMES
    assert list_generator_names(Capability.EDIT) == ["cts", "padts"]


@pytest.mark.parametrize("name", BUILTIN_NAMES)
def test_builtin_spec_declares_exactly_the_implemented_capabilities(name):
    spec = get_generator_spec(name)
    generator_class = spec.load_class()
    methods = {
        Capability.EDIT: "edit",
        Capability.CONTINUE: "sample_continuation",
        Capability.EXPLAIN: "explain",
    }
    assert spec.capabilities == {key for key, method in methods.items() if hasattr(generator_class, method)}


def test_specs_and_plugin_api_load_without_torch():
    script = (
        "import sys, tailsmith.generators.plugin, tailsmith.generators.registry as registry\n"
        "registry.list_generator_names(registry.Capability.EDIT)\n"
        "assert 'torch' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


def test_lookup_suggests_nearest_name_for_unknown_generator():
    with pytest.raises(InputError, match="generator: 'cascde' is not installed; did you mean 'cascade'"):
        get_generator_spec("cascde")


@pytest.mark.parametrize(
    ("name", "options", "expected_problem"),
    [
        ("cascade", {"width": "8"}, "only the generators cts and padts have options"),
        ("cts", {"recipe": "papr"}, "did you mean 'paper'"),
        ("padts", {"guidance": "-1"}, "guidance"),
    ],
)
def test_option_validation_fails_for_invalid_option(name, options, expected_problem):
    with pytest.raises(InputError, match=expected_problem) as raised:
        get_generator_spec(name).validate_options(options)
    assert raised.value.field == "options"


def test_settings_separate_sampling_options_from_training_options():
    settings = Settings("padts", options={"width": "16", "guidance": "2"})
    assert settings.sampling_options == {"guidance": "2"}
    assert settings.training_settings == Settings("padts", options={"width": "16"})


@pytest.mark.parametrize(
    ("source", "expected_problem"),
    [
        (
            "import missing_dependency",
            "cannot be loaded from faulty:SPEC of package faulty.*missing_dependency",
        ),
        ("SPEC = 3", "must be a GeneratorSpec with name='custom'"),
        (SPEC_SOURCE.replace('"custom"', '"other"'), "must be a GeneratorSpec with name='custom'"),
        (SPEC_SOURCE, "cannot be imported from missing_module:Generator"),
    ],
    ids=["import error", "wrong type", "wrong name", "missing class"],
)
def test_faulty_plugin_fails_without_affecting_builtin_generators(install_plugin, source, expected_problem):
    install_plugin("faulty", "custom", source)
    assert list_generator_names() == [*BUILTIN_NAMES, "custom"]
    with pytest.raises(InputError, match=expected_problem):
        get_generator_spec("custom").load_class()
    assert_builtin_generators_work()


def test_loading_class_fails_when_declared_capability_has_no_method():
    spec = GeneratorSpec(
        "custom", get_generator_spec("cascade").import_path, 1, capabilities=frozenset({Capability.EDIT})
    )
    with pytest.raises(InputError, match="has no method 'edit'"):
        spec.load_class()


def test_lookup_fails_when_two_plugins_share_a_name(install_plugin):
    install_plugin("first_plugin", "custom", SPEC_SOURCE)
    install_plugin("second_plugin", "custom", SPEC_SOURCE)
    with pytest.raises(InputError, match="uninstall all but one") as raised:
        get_generator_spec("custom")
    assert "package first_plugin" in str(raised.value)
    assert "package second_plugin" in str(raised.value)
    assert_builtin_generators_work()


def test_plugin_is_ignored_when_it_has_a_builtin_name(install_plugin, caplog, monkeypatch):
    # The command line stops propagation to the root logger, where caplog listens.
    monkeypatch.setattr(logging.getLogger(registry.__name__), "handlers", [caplog.handler])
    install_plugin("clashing", "cts", "raise RuntimeError")
    assert_builtin_generators_work()
    assert "package clashing: 'cts' is the name of a built-in generator" in caplog.text
