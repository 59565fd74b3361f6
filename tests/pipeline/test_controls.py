"""Controls: which windows they are, how they are gated, and how they are published."""

import numpy as np
import pytest

import tailsmith
from tailsmith import InputError
from tailsmith.advice import list_advice
from tailsmith.generators.sampling import batches
from tailsmith.generators.sampling.batches import Shard
from tailsmith.pipeline.generate import generate_tables
from tailsmith.pipeline.requests import read_windows_table
from tests.support.linear_source import (
    CONTRACT,
    THRESHOLDS,
    WINDOW_LENGTH,
    register_linear_generator,
    simulate_plant,
)

HOT = {"heat": {"min": 28}}


def generate_controls(model, **keys):
    """Return the first row of each of 400 controls. The plant's conditions are constant in a window."""
    frame = model.generate({"controls": 400} | keys)
    return frame[frame.is_control & (frame.window_step == 0)]


def test_controls_follow_the_requested_windows_and_leave_them_unchanged(plant_model):
    plain = plant_model.generate(windows=30, when=HOT)
    frame = plant_model.generate(windows=30, controls=20, when=HOT)
    assert "is_control" not in plain
    assert frame.is_control.tolist() == (frame.window_id >= 30).tolist()
    assert frame.window_id.unique().tolist() == list(range(50))
    assert frame.is_synthetic.all()
    assert frame[~frame.is_control].drop(columns="is_control").equals(plain)
    assert plant_model.generate(windows=30, controls=0, when=HOT).equals(plain.assign(is_control=False))


@pytest.mark.parametrize(
    ("keys", "expression"),
    [
        ({"when": HOT}, "heat >= 28"),
        ({"when": {"heat": 20}}, "heat == 20"),
        ({"when": {"heat": {"min": 40}}}, "heat >= 40"),
        ({"when": {"heat": {"min": 10, "max": 20}, "fault": "leak"}}, "10 <= heat <= 20 and fault == 'leak'"),
        ({"any_of": [HOT, {"fault": "leak"}]}, "heat >= 28 or fault == 'leak'"),
        ({"when": {"site": "a"}}, "site == 'a'"),
        ({"when": HOT | {"site": "b"}}, "heat >= 28 or site != 'b'"),
        ({"balance": "fault", "windows": None}, "fault == 'leak'"),
        (
            {"balance": "fault", "when": {"heat": {"min": 20}}, "windows": None},
            "fault == 'leak' or heat < 20",
        ),
    ],
)
def test_no_control_meets_the_request_or_leaves_its_scope(plant_model, keys, expression):
    controls = generate_controls(plant_model, **{"windows": 5} | keys)
    assert len(controls) == 400
    assert not controls.eval(expression).any()


def test_controls_cover_the_boundary_the_rare_season_and_the_population(plant_model):
    controls = generate_controls(plant_model, windows=5, when=HOT)
    assert (controls.heat > 27).mean() > 0.15  # 3% of the real windows
    assert 0.55 < controls.time.dt.month.between(6, 8).mean() < 0.8
    assert controls.time.dt.month.nunique() == 12


def test_controls_favor_the_entity_of_a_fault_and_include_the_others(plant_model):
    controls = generate_controls(plant_model, windows=5, when={"fault": "leak"})
    assert 0.65 < (controls.site == "a").mean() < 0.85


def test_shards_of_controls_make_up_the_whole_output(plant_model, monkeypatch):
    monkeypatch.setattr(batches, "_VALUES_PER_BATCH", 800)  # 10 windows
    request, _ = plant_model._resolve_request(None, {"windows": 5, "controls": 25, "when": HOT})

    def generate_by_first_id(shard):
        tables = generate_tables(plant_model.model, plant_model.windows, request, shard)
        return {batch.ids[0]: table for batch, table in tables}

    expected = generate_by_first_id(Shard())
    assert list(expected) == [0, 5, 15, 25]
    assert generate_by_first_id(Shard(0, 2)) | generate_by_first_id(Shard(1, 2)) == expected


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"windows": 5}, "do not meet 'when', 'any_of' or 'balance'"),
        ({"length": 24, "when": HOT}, "are separate windows"),
        ({"windows": 5, "when": {"site": ["a", "b"]}}, "every training window meets the request"),
        ({"balance": {"by": "fault", "to": 5000}}, "lower 'balance.to'"),
    ],
)
def test_controls_are_refused_when_undefined(plant_model, keys, message):
    with pytest.raises(InputError, match=message) as raised:
        plant_model.generate(controls=5, **keys)
    assert raised.value.field == "controls"


def test_source_column_named_is_control_conflicts_only_with_controls():
    source = simulate_plant(60).rename(columns={"flow": "is_control"})
    with register_linear_generator():
        model = tailsmith.fit(source, CONTRACT, signals=["is_control"], rules=[], generator="linear")
    assert model.generate(windows=5, when={"fault": "leak"}).is_control.dtype == float
    with pytest.raises(InputError, match="the source already has"):
        model.generate(windows=5, controls=5, when={"fault": "leak"})


def test_gate_rejects_output_whose_only_defects_are_in_the_controls(plant_model):
    frame = plant_model.generate(windows=100, controls=100, when={"fault": "leak"}, thresholds=THRESHOLDS)
    frame.loc[frame.is_control, "flow"] -= 3
    frame.loc[frame.window_id == 100, "fault"] = "leak"
    verdict = plant_model.validate(frame)
    assert verdict.named("failed") == ["controls"], str(verdict)
    details = {part.name: part.detail for part in verdict.checks[-1].list_failed_parts()}
    assert details["request"].startswith("1 controls meet the request")
    assert "vds" in details


def test_version_records_and_reports_its_controls(plant_version):
    manifest = plant_version.manifest
    assert (manifest.status, manifest.controls) == ("published", 60)
    assert manifest.size_description == (
        f"{manifest.windows} windows, 60 controls and {manifest.real_windows} real ones"
    )
    assert manifest.named("passed")[-1] == "controls"
    assert not plant_version.verify_files()

    table = read_windows_table(plant_version).to_pandas()
    assert table.window_id.tolist() == list(range(manifest.windows + 60))
    assert table.is_control.tolist() == (table.fault_achieved == "none").tolist()
    assert table.fault_asked.equals(table.fault_achieved)
    report = plant_version.read_file("report.html").decode()
    assert 'id="check-controls"' in report
    assert "The 60 controls, flagged by" in report


def test_advice_names_the_controls_if_only_they_failed(plant_version):
    *checks, controls = plant_version.manifest.checks
    failed = controls.model_copy(update={"passed": False, "status": "failed"})
    advice = list_advice(plant_version.manifest.model_copy(update={"checks": [*checks, failed]}))
    assert advice[0].startswith("Only the controls failed")


@pytest.mark.parametrize(("rows", "expected_count"), [("published", 60), ("mixed", 60), ("held_out", 0)])
def test_loaders_flag_controls_outside_the_model_inputs(plant_version, rows, expected_count):
    arguments = {"ref": plant_version.ref, "store": plant_version.store.uri, "rows": rows}
    frame = tailsmith.load(**arguments)
    assert frame.is_control.dtype == bool
    assert frame.is_control.sum() == expected_count * WINDOW_LENGTH
    dataset = tailsmith.load_torch(**arguments)
    assert np.array_equal(dataset.tensors["is_control"], frame.is_control[::WINDOW_LENGTH])
    assert "is_control" not in {*dataset.channels, *dataset.label_names, *dataset.condition_names}
