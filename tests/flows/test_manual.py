"""The examples in the README and the manual run, and give the results that the text describes."""

import re
import shutil
from pathlib import Path

import pandas as pd
import pytest
from ruamel.yaml import YAML

import tailsmith
from tailsmith.contracts import Contract
from tailsmith.generators.model import Model
from tailsmith.generators.settings import Settings
from tailsmith.synthesizer import Synthesizer
from tailsmith_flows.cli.parser import build_parser
from tests.support.cli import append_lenient_thresholds
from tests.support.linear_source import register_linear_generator
from tests.support.manual import REPOSITORY_ROOT, parse_command_lines, read_code_blocks, run_tutorial
from tests.support.models import shorten_cascade_training, shorten_forecaster_training

PAGES = [*sorted(REPOSITORY_ROOT.glob("*.md")), *sorted((REPOSITORY_ROOT / "docs").glob("*.md"))]


def read_examples(page, language):
    return [code for block_language, code in read_code_blocks(page) if block_language == language]


def run_python_examples(page):
    """Run the Python blocks of `page` in order, and return the variables that they define."""
    namespace = {}
    for code in read_examples(page, "python"):
        exec(code, namespace)
    return namespace


def compute_window_means(frame, column):
    return frame.groupby("window_id")[column].mean().round(6)


def test_every_page_with_python_examples_has_a_test():
    tested_here = {"README.md", "tutorial.md", "python.md", "metrics.md"}
    # The consumer, service and plugin tests cover these.
    tested_elsewhere = {"datasets.md", "service.md", "extending-checks.md"}
    assert {page.name for page in PAGES if read_examples(page, "python")} == tested_here | tested_elsewhere


def test_readme_example_loads_the_demo_heatwave(demo_store):
    frame = run_python_examples("README.md")["frame"]
    assert len(frame) == 1000 * 24
    assert compute_window_means(frame, "temperature").between(27, 31).all()


def test_tutorial_publishes_a_dataset_and_trains_a_useful_classifier(run_cli, empty_store, monkeypatch):
    """benchmarks/tutorial.py runs it with the default generator and limits."""
    shorten_forecaster_training(monkeypatch)
    Path("contract.yaml").unlink()  # the demo's

    def run_command(command, *arguments):
        if command == "run":
            append_lenient_thresholds("scenario.yaml")
            arguments += ("--generator", "linear")
        result = run_cli(command, *arguments)
        assert result.exit_code == 0, result.stdout + result.stderr

    with register_linear_generator():
        namespace = run_tutorial(run_command)
    chance_level = namespace["test_labels"].mean()
    assert 0 < chance_level < 0.2
    assert namespace["scores"]["mixed"] > 3 * chance_level


def test_api_reference_examples_give_the_documented_results(demo_store, input_directory, monkeypatch):
    shorten_cascade_training(monkeypatch)
    shorten_forecaster_training(monkeypatch)
    shutil.copytree(input_directory, "tailsmith-demo")
    demo_model = tailsmith.load_model("simulated-air/heatwave").model
    fit_model = Model.fit

    def reuse_demo_model(windows, settings):
        return demo_model if windows.schema == demo_model.schema else fit_model(windows, settings)

    monkeypatch.setattr(Model, "fit", reuse_demo_model)
    results = run_python_examples("docs/python.md")

    assert list(results["small_model"].contract["signals"]) == ["o3"]
    hot_day_means = compute_window_means(results["hot_days"], "temperature")
    assert len(hot_day_means) == 500
    assert hot_day_means.between(27, 31).all()
    assert list(results["week"]["timestamp"]) == list(pd.date_range("2030-07-01", periods=168, freq="h"))
    assert list(compute_window_means(results["two_days"], "temperature")) == pytest.approx([0, 30], abs=0.01)
    assert results["verdict"].passed
    assert "dynamics" in results["failed_checks"]
    for name in ("restored_model", "published_model"):
        pd.testing.assert_frame_equal(results[name].generate(windows=3), results["model"].generate(windows=3))
    assert len(results["frame"]) == 1000 * 24
    assert (
        results["arrays"].is_synthetic.sum()
        == len(results["dataset"])
        == 1000
        < len(results["arrays"].values)
    )
    is_hot = results["data"].test.labels
    assert results["heat_scores"][is_hot].mean() > 0 > results["heat_scores"][~is_hot].mean()
    assert results["result"].seeds == 2
    assert "o3" in results["result"].task


def test_metrics_example_prints_small_distances_for_equal_distributions(capsys):
    run_python_examples("docs/metrics.md")
    first_line, *measurement_lines = capsys.readouterr().out.splitlines()
    assert all(0 <= float(distance) < 0.02 for distance in first_line.split())
    values = dict(line.split()[:2] for line in measurement_lines)
    assert float(values["novelty"]) == pytest.approx(1, abs=0.05)


def test_scenario_examples_meet_their_requests(air, empty_store):
    with register_linear_generator():  # requests are met by the code that all generators share
        model = Synthesizer(Model.fit(air, Settings("linear")), air)
    pd.DataFrame({"rain": [0, 9]}).to_parquet("conditions.parquet")
    frames = {}
    for content in map(YAML(typ="safe").load, read_examples("docs/scenarios.md", "yaml")):
        if "conditions" in content:
            assert "smog" in Contract.from_dict(model.contract | {"source": ""} | content).conditions
        elif "name" in content and "edit" not in content:  # test_edits.py covers edits
            frames[content["name"]] = model.generate(content)

    def summarize_days(name):
        frame = frames[name]
        days = frame.groupby(["window_id", frame["window_step"] // 24])
        return days.agg({"temperature": "mean", "wind": "mean", "rain": "sum"}).round(6)

    assert summarize_days("heatwave")["temperature"].between(27, 31).all()
    assert set(frames["heatwave"]["station"]) == {"centre", "harbour"}
    storms = summarize_days("storm")
    assert ((storms["rain"] >= 25) | (storms["wind"] >= 4)).all()
    assert list(frames["july"].groupby("window_id")["timestamp"].min()) == [pd.Timestamp("2030-07-01")] * 4
    assert list(frames["next-week"]["station"]) == ["hills"] * 168
    assert list(summarize_days("building-heat")["temperature"]) == pytest.approx([24, 27, 29, 30, 26] * 50)
    daily_rain = summarize_days("rain-on-day-three")["rain"].unstack()
    assert (daily_rain[[0, 1]] == 0).all(axis=None)
    assert (daily_rain[2] >= 15).all()
    assert set(frames["even-heat"]["is_synthetic"]) == {True, False}
    assert list(summarize_days("replay")["rain"]) == [0, 9]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_commands_parse_and_links_resolve(page):
    for arguments in parse_command_lines("".join(read_examples(page, ""))):
        if page.name != "extending-generators.md":  # its generator is installed only by test_plugin.py
            build_parser().parse_args(arguments)
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        linked_file = page.parent / (target or page.name)
        assert linked_file.exists(), target
        if anchor:
            titles = re.findall(r"^#+ (.*)", linked_file.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles]
