"""Labels in the paths of files, and files that are a test set or transposed."""

import numpy as np
import pyarrow as pa
import pytest
import yaml

from tailsmith.autodetect import infer_contract
from tailsmith.autodetect.path_labels import infer_path_label, infer_test_patterns
from tailsmith.contracts import Contract
from tailsmith.errors import InputError
from tailsmith.ingest import ingest_source
from tailsmith.ingest.path_columns import extract_path_values


@pytest.mark.parametrize(
    ("paths", "expected_name", "expected_levels"),
    [
        (["d00", "d04", "d21"], "fault", ["0", "4", "21"]),
        (["fault_1", "fault_12"], "fault", ["1", "12"]),
        (["normal_1", "normal_2", "inner_race_1"], "fault", ["normal", "normal", "inner_race"]),
        (["healthy/1", "cavitation/1"], "fault", ["healthy", "cavitation"]),
        (["valve1/0", "other/0"], "directory", ["valve1", "other"]),
        (["run0", "run1"], None, None),
        (["s1", "s2"], None, None),
        (["NO", "NO2", "O3"], None, None),
        (["2023/a", "2024/a"], None, None),
        (["january/a", "february/a"], None, None),
        (["site=a/0", "site=b/0"], None, None),
    ],
)
def test_label_is_found_in_paths(paths, expected_name, expected_levels):
    label = infer_path_label(pa.array(paths), None, [])
    assert (label and label.name) == expected_name
    assert (label and extract_path_values(pa.array(paths), label.pattern).to_pylist()) == expected_levels


@pytest.mark.parametrize(
    ("paths", "expected_patterns"),
    [
        (["d00.dat", "d00_te.dat", "d01.dat"], ["*_te.*"]),
        (["train_a.txt", "test_a.txt"], ["*test_*"]),
        (["test_1.csv", "test_2.csv", "calibration.csv"], []),
    ],
)
def test_only_test_files_with_a_training_file_are_excluded(paths, expected_patterns):
    assert infer_test_patterns(paths) == expected_patterns


@pytest.fixture
def fault_files(tmp_path, rng):
    """A directory of files without a header, whose readings are 100 times the fault's number above normal."""
    for fault in (0, 3, 12):
        values = rng.normal(size=(480, 4)) + 1000 * np.arange(4) + 100 * fault
        np.savetxt(tmp_path / f"d{fault:02}.dat", values if fault else values.T, "%16.7e")
        np.savetxt(tmp_path / f"d{fault:02}_te.dat", values - 5000, "%16.7e")
    return tmp_path


def test_files_named_after_faults_are_labelled_runs(fault_files):
    inferred = infer_contract(str(fault_files), str(fault_files), {})
    windows = ingest_source(Contract.from_dict(yaml.safe_load(inferred.contract_yaml)))
    assert windows.digest == inferred.windows.digest
    faults = np.array(windows.schema.get_levels(0))[windows.conditions[:, 0].astype(int)]
    assert set(faults) == {0, 3, 12}
    assert windows.values[..., :4].mean(axis=1) == pytest.approx(
        1000 * np.arange(4) + 100 * faults[:, None], abs=2
    )
    assert "read transposed" in str(windows.ingest_statistics["remarks"])
    assert yaml.safe_load(inferred.scenario_yaml)["when"] == {"fault": 3}


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"path_columns": {"fault": r"d0(\d)"}}, r"path_columns.fault: .* does not match .*d12.dat"),
        ({"path_columns": {"fault": r"d\d+"}}, "exactly one group"),
        ({"path_columns": {"fault": r"d(\d+"}}, "not a regular expression"),
        ({"exclude": "*.dat"}, "every file .* matches 'exclude'"),
    ],
)
def test_wrong_pattern_is_refused(fault_files, keys, message):
    content = yaml.safe_load(infer_contract(str(fault_files), str(fault_files), {}).contract_yaml)
    with pytest.raises(InputError, match=message):
        ingest_source(Contract.from_dict(content | keys))


def test_dated_experiments_in_directories_are_separate_runs(tmp_path, readings):
    frame = readings.assign(anomaly=(readings.index % 96 < 30) * 1)
    for index, directory in enumerate(["valve", "valve", "rotor", "rotor"]):
        (tmp_path / directory).mkdir(exist_ok=True)
        frame[240 * index : 240 * (index + 1)].to_csv(tmp_path / directory / f"{index}.csv", index=False)
    contract = infer_contract(str(tmp_path), "", {}).windows.schema.contract
    assert (contract.entity, list(contract.conditions)) == (["source_file"], ["anomaly", "directory"])


def test_overlapping_experiments_are_not_split_by_their_label(infer_csv, readings):
    frames = [
        readings[start : start + 300].assign(anomaly=np.arange(300) // 200) for start in (0, 220, 440, 660)
    ]
    contract, _ = infer_csv(*frames)
    assert contract.entity == ["source_file"]


def test_list_of_numbers_beside_the_data_is_named(fault_files):
    np.savetxt(fault_files / "LIFE.dat", np.arange(100), "%d")
    with pytest.raises(InputError, match=r"no line of .*LIFE.dat does.*'exclude'"):
        infer_contract(str(fault_files), "", {})
