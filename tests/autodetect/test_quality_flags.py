"""Which columns are quality flags, and which of their values make gaps."""

import numpy as np
import pytest

from tailsmith.errors import InputError

SPIKE = 700


def get_invalid_flags(contract):
    return {name: (flag.columns, flag.invalid) for name, flag in (contract.quality_flags or {}).items()}


@pytest.mark.parametrize(
    ("name", "valid_flag", "invalid_flag"),
    [
        ("qc", 0, 1),
        ("QC Code", 0, 9),
        ("qa", 1, 2),
        ("quality", 192, 0),
        ("is_valid", "Y", "N"),
        ("flag", "", "X"),
        ("status", "ok", "error"),
        ("remark", "valid", "invalid"),
    ],
)
def test_flagged_readings_of_long_table_are_gaps(infer_csv, readings, name, valid_flag, invalid_flag):
    frame = readings.melt("time", var_name="parameter")
    is_invalid = frame.index % 53 == 7
    frame[name] = np.where(is_invalid, invalid_flag, valid_flag)
    contract, inferred = infer_csv(frame.assign(value=frame.value.mask(is_invalid, SPIKE)))
    assert (list(contract.signals), contract.entity) == (["o3", "no2"], [])
    assert get_invalid_flags(contract) == {name: (None, [invalid_flag])}
    assert inferred.windows.values.max() < 100


def test_low_codes_keep_ordinary_readings(infer_csv, readings, rng):
    contract, _ = infer_csv(
        readings.assign(qc=rng.choice([0, 1, 2, 9], len(readings), p=[0.9, 0.05, 0.03, 0.02]))
    )
    assert get_invalid_flags(contract) == {"qc": (None, [9])}


@pytest.mark.parametrize("flag_names", [("Status", "Status"), ("o3_flag", "no2_flag"), ("F_o3", "F_no2")])
def test_flag_marks_only_its_own_reading(infer_csv, readings, flag_names):
    is_invalid = readings.index % 53 == 7
    frame = readings.assign(no2=readings.no2.mask(is_invalid, SPIKE))
    frame.insert(2, "first", np.where(frame.index < 800, "V ugm-3", "P ugm-3"))
    frame["second"] = np.where(is_invalid, "S ugm-3", "V ugm-3")
    contract, inferred = infer_csv(frame, header=["time", "o3", flag_names[0], "no2", flag_names[1]])
    assert list(get_invalid_flags(contract).values()) == [(["no2"], ["S ugm-3"])]
    assert not contract.category_columns
    assert inferred.windows.values.max() < 100


@pytest.mark.parametrize(
    ("name", "levels"),
    [
        ("status", ("ok", "fail")),
        ("flag", (0, 1)),
        ("air quality", ("good", "bad")),
        ("o3_status", ("on", "off")),
        ("o3_status", ("normal", "high")),
        ("quality", ("ok", "scrap")),
        ("qc", ("ok", "nok")),
    ],
)
def test_state_of_process_is_condition(infer_csv, readings, name, levels):
    contract, _ = infer_csv(
        readings.assign(**{name: np.where(readings.index // 48 % 7 == 3, levels[1], levels[0])})
    )
    assert (contract.quality_flags, list(contract.conditions)) == (None, [name])


@pytest.mark.parametrize("levels", [("ok", "fail"), (0, 1), ("normal", "stopped")])
def test_status_of_machine_is_condition(infer_csv, readings, levels):
    status = np.where(readings.index // 48 % 7 == 3, levels[1], levels[0])
    frame = readings.rename(columns={"o3": "pump", "no2": "fan"})
    contract, _ = infer_csv(frame.assign(pump_status=status, fan_status=np.roll(status, 48)))
    assert (contract.quality_flags, list(contract.conditions)) == (None, ["pump_status", "fan_status"])


@pytest.mark.parametrize("levels", [("good", "bad"), ("pass", "fail"), (0, 1)])
def test_quality_that_may_grade_a_product_needs_a_setting(infer_csv, readings, levels):
    is_bad = readings.index % 53 < 2
    frame = readings.assign(o3=readings.o3 + 40 * is_bad, quality=np.where(is_bad, levels[1], levels[0]))
    with pytest.raises(InputError, match=r"quality: .* set 'conditions' or set 'quality_flags'"):
        infer_csv(frame)
    for overrides in ({"conditions": ["quality"]}, {"quality_flags": []}):
        contract, _ = infer_csv(frame, **overrides)
        assert (contract.quality_flags, list(contract.conditions)) == (None, ["quality"])
        assert contract.conditions["quality"].summary == "any"
    contract, _ = infer_csv(frame, quality_flags=["quality"])
    assert get_invalid_flags(contract) == {"quality": (None, [levels[1]])}


@pytest.mark.parametrize("placeholder", [0, np.nan, "last value"])
def test_quality_of_placeholders_is_flag(infer_csv, readings, placeholder):
    is_bad = readings.index % 53 == 7
    o3 = readings.o3.mask(is_bad, readings.o3.shift() if placeholder == "last value" else placeholder)
    contract, _ = infer_csv(readings.assign(o3=o3, quality=np.where(is_bad, "Bad", "Good")))
    assert get_invalid_flags(contract) == {"quality": (None, ["Bad"])}


def test_quality_of_whole_runs_is_condition(infer_csv, readings):
    batch = readings.index // 24
    contract, _ = infer_csv(readings.assign(batch=batch, quality=np.where(batch % 7 == 3, "bad", "good")))
    assert (contract.quality_flags, list(contract.conditions)) == (None, ["quality"])


def test_flag_that_user_selects_makes_no_gaps(infer_csv, readings):
    contract, _ = infer_csv(readings.assign(qc=(readings.index % 53 == 7) * 9), conditions=["qc:any"])
    assert contract.quality_flags is None


@pytest.mark.parametrize(("quantile", "comparison"), [(0.95, np.greater), (0.05, np.less)])
def test_threshold_indicator_is_condition(infer_csv, readings, quantile, comparison):
    is_extreme = comparison(readings.o3, readings.o3.quantile(quantile))
    contract, _ = infer_csv(readings.assign(o3_flag=is_extreme.astype(int)))
    assert (contract.quality_flags, list(contract.conditions)) == (None, ["o3_flag"])


def test_boolean_flag_of_spikes_makes_gaps(infer_csv, readings):
    is_invalid = readings.index % 53 == 7
    contract, _ = infer_csv(readings.assign(o3=readings.o3.mask(is_invalid, SPIKE), o3_flag=is_invalid * 1))
    assert get_invalid_flags(contract) == {"o3_flag": (["o3"], [1])}
