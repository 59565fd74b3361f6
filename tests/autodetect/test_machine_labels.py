"""Remaining life and change flags, which `init` declares as computed."""

import numpy as np
import pandas as pd
import pytest
import yaml


@pytest.fixture
def runs(rng):
    """Twenty runs, in which `x` rises over the last steps and `y` is noise."""
    lengths = rng.integers(80, 160, 20)
    cycles = np.concatenate([np.arange(1, length + 1) for length in lengths])
    remaining = np.repeat(lengths, lengths) - cycles
    x, y = rng.normal(640, 1, (2, len(cycles))).round(2)
    units = np.repeat(np.arange(20), lengths)
    drift = (9 * np.exp(-remaining / 20)).round(2)
    return pd.DataFrame({"unit": units, "cycle": cycles, "x": x + drift, "y": y, "RUL": remaining})


def test_remaining_life_is_derived_for_runs_that_degrade(infer_csv, runs):
    contract, inferred = infer_csv(runs.drop(columns="RUL"))
    assert [entry.derive for entry in contract.conditions.values()] == ["remaining_life", "age"]
    assert yaml.safe_load(inferred.scenario_yaml)["when"] == {"rul": {"max": 6}}


def test_runs_that_do_not_degrade_have_no_remaining_life(infer_csv, runs):
    contract, _ = infer_csv(runs.drop(columns=["RUL", "x"]))
    assert not contract.ramp_columns


@pytest.mark.parametrize("cap", [60, 1000])
def test_remaining_life_of_the_source_is_linear(infer_csv, runs, cap):
    contract, _ = infer_csv(runs.assign(RUL=runs.RUL.clip(upper=cap)))
    assert {name: entry.linear for name, entry in contract.conditions.items()} == {"RUL": True}
    assert list(contract.signals) == ["x", "y"]


def test_change_point_is_computed_from_the_fault_label(infer_csv, readings):
    anomaly = (readings.index % 96 < 9) * 1
    contract, _ = infer_csv(readings.assign(anomaly=anomaly, changepoint=np.diff(anomaly, prepend=1) ** 2))
    assert (list(contract.conditions), contract.change_flags) == (["anomaly"], {"changepoint": "anomaly"})
