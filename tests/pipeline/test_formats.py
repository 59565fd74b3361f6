"""A version in other libraries' formats, each given to the library itself."""

import json

import numpy as np
import pandas as pd
import pytest

import tailsmith
from tailsmith import InputError
from tailsmith.contracts import Rule
from tailsmith.pipeline.expectation_suite import _build_rule_expectation
from tailsmith.pipeline.formats import read_panel
from tailsmith.store import Version
from tests.support.linear_source import WINDOW_LENGTH


@pytest.fixture
def location(plant_version):
    return {"ref": plant_version.ref, "store": plant_version.store.uri}


def replace_scenario(version, **keys):
    """Return `version` as if its scenario had only `keys`."""
    copy = Version(version.store, version.directory)
    vars(copy)["manifest"] = version.manifest.model_copy(update={"scenario": {"name": "other"} | keys})
    return copy


def test_sktime_classifier_learns_the_balanced_condition_from_the_panel(location):
    from sklearn.linear_model import LogisticRegression
    from sktime.classification.feature_based import SummaryClassifier

    inputs, labels = tailsmith.load_sktime(**location, rows="mixed")
    assert list(inputs.columns) == ["load", "flow", "heat"]
    test_inputs, test_labels = tailsmith.load_sktime(**location, rows="held_out")
    assert set(test_labels) == {"none", "leak"}
    classifier = SummaryClassifier(
        summary_functions=("mean",), summary_quantiles=None, estimator=LogisticRegression()
    )
    selected = labels.index[::10]  # for speed
    classifier.fit(inputs.loc[selected], labels[selected])
    assert list(classifier.predict(test_inputs)) == list(test_labels)


def test_panel_labels_windows_by_the_request_and_omits_its_column(plant_version, location):
    hot_version = replace_scenario(plant_version, windows=1, when={"heat": {"min": 25}})
    inputs, labels = read_panel(hot_version, "training", target=None)
    heat = tailsmith.load(**location, rows="training").heat[::WINDOW_LENGTH]
    assert list(inputs.columns) == ["load", "flow"]
    assert list(labels) == list(heat >= 25)
    assert list(read_panel(hot_version, "training", "heat")[1]) == pytest.approx(list(heat))


def test_panel_needs_a_target_if_nothing_was_requested(plant_version):
    with pytest.raises(InputError, match="name a condition to predict"):
        read_panel(replace_scenario(plant_version, windows=1), "training", target=None)


def test_mlforecast_continues_each_window_of_the_long_frame(location):
    from mlforecast import MLForecast
    from sklearn.linear_model import LinearRegression

    frame = tailsmith.load_long(**location, target="load", covariates=["heat"])
    assert list(frame.columns) == ["unique_id", "ds", "y", "heat"]
    model = MLForecast({"forecast": LinearRegression()}, freq="2h", lags=[1])
    forecasts = model.fit(frame, static_features=["heat"]).predict(1).set_index("unique_id")
    last_rows = frame.groupby("unique_id").last()
    assert (forecasts.ds == last_rows.ds + pd.Timedelta("2h")).all()
    assert np.allclose(forecasts.forecast, 40 + last_rows.heat, atol=1)


@pytest.mark.parametrize(
    ("load", "arguments", "message"),
    [
        (tailsmith.load_sktime, {"target": "falt"}, "'falt' is not a condition.*'fault'"),
        (tailsmith.load_long, {"target": "fault"}, "'fault' is not a numeric column"),
        (tailsmith.load_long, {"target": "load", "covariates": ["is_control"]}, "is not a signal"),
        (tailsmith.load_long, {"target": "load", "covariates": ["load"]}, "is the target"),
    ],
)
def test_loaders_name_an_unusable_column(location, load, arguments, message):
    with pytest.raises(InputError, match=message):
        load(**location, **arguments)


def run_checkpoint(suite_content, frame):
    """Run the suite in a checkpoint on `frame`, and return the expectations that failed."""
    import great_expectations as gx

    context = gx.get_context(mode="ephemeral")
    suite = context.suites.add(gx.ExpectationSuite(**suite_content))
    batch = context.data_sources.add_pandas("team").add_dataframe_asset("rows")
    definition = gx.ValidationDefinition(
        name="rows", suite=suite, data=batch.add_batch_definition_whole_dataframe("all")
    )
    checkpoint = gx.Checkpoint(
        name="team", validation_definitions=[context.validation_definitions.add(definition)]
    )
    (result,) = context.checkpoints.add(checkpoint).run({"dataframe": frame}).run_results.values()
    # The library drops an expectation that it cannot build.
    assert len(result.results) == len(suite_content["expectations"])
    return [item.expectation_config for item in result.results if not item.success]


def test_published_suite_accepts_the_version_and_finds_each_defect(plant_version, monkeypatch):
    monkeypatch.setenv("GX_ANALYTICS_ENABLED", "false")
    suite = json.loads(plant_version.read_file("expectations.json"))
    frame = pd.read_parquet(f"{plant_version.url}/data")
    assert not run_checkpoint(suite, frame)

    frame.loc[0, ["load", "site", "window_step", "heat"]] = [201, "c", 1, np.nan]
    frame.loc[:999, "flow"] = 300
    assert sorted(config.type for config in run_checkpoint(suite, frame)) == [
        "expect_column_pair_values_a_to_be_greater_than_b",
        "expect_column_values_to_be_between",
        "expect_column_values_to_be_in_set",
        "expect_column_values_to_not_be_null",
        "expect_compound_columns_to_be_unique",
    ]


def test_rule_expectations_agree_with_their_rules(monkeypatch):
    monkeypatch.setenv("GX_ANALYTICS_ENABLED", "false")
    frame = pd.DataFrame({"a": [1.0, 2.0], "b": [2.0, 2.0]})
    texts = ["a < b", "b >= a", "a == b", "a <= 2", "2 > a", "a > 1", "a >= 1", "b == 2", "a == 2"]
    rules = [Rule.from_text(text, frame.columns) for text in texts]
    expectations = [_build_rule_expectation(rule, 1) | {"meta": {"rule": rule.text}} for rule in rules]
    failures = run_checkpoint({"name": "rules", "expectations": expectations}, frame)
    assert {config.meta["rule"] for config in failures} == {"a < b", "a == b", "2 > a", "a > 1", "a == 2"}
