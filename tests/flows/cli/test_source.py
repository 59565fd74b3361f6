"""`init` and `inspect`, on raw exports."""

import contextlib
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import tailsmith
from tailsmith.contracts import Contract, Scenario
from tailsmith.ingest import ingest_source
from tailsmith.windows.angles import COMPASS_POINTS
from tests.support.cli import append_lenient_thresholds, reduce_supplementary_windows
from tests.support.models import shorten_cascade_training


@pytest.fixture(autouse=True)
def _temporary_working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(scope="module")
def air_frame(air_table):
    frame = air_table.to_pandas()
    return frame[frame.timestamp < "2021-05-01"].reset_index(drop=True)


@pytest.fixture
def run_init(run_cli):
    """A function that runs `init`, checks that it wrote a valid scenario, and returns the contract."""

    def run_and_read_contract(*arguments):
        result = run_cli("init", *arguments)
        assert result.exit_code == 0, result.stderr
        Scenario.from_file("scenario.yaml")
        return Contract.from_file("contract.yaml")

    return run_and_read_contract


def test_init_output_publishes_dataset_for_raw_export(run_cli, run_init, air_table, rng, monkeypatch):
    """The model is too briefly trained for the default limits. benchmarks/tutorial.py covers those."""
    shorten_cascade_training(monkeypatch)
    reduce_supplementary_windows(monkeypatch)
    frame = air_table.to_pandas().query("station in ('centre', 'hills')")
    bearings = np.cumsum(rng.normal(0, 12, len(frame))) % 360
    export = frame.drop(columns="timestamp").fillna(-200)
    export = export.assign(
        Date=frame.timestamp.dt.strftime("%d/%m/%Y"),
        Time=frame.timestamp.dt.strftime("%H.%M.%S"),
        wind_dir=np.array(COMPASS_POINTS)[(bearings // 22.5).astype(int)],
        pumped=np.cumsum(rng.gamma(9, 1, len(frame))).round(1),
        spare="",
    )
    Path("export.csv").write_text("Air export\n\n" + export.to_csv(sep=";", decimal=",", index=False))
    contract = run_init("export.csv", "--train-until", "2022-09-30")
    assert (contract.time, contract.entity, contract.missing) == (["Date", "Time"], ["station"], [-200])
    assert list(contract.signals) == ["pm25", "no2", "o3", "wind_dir", "pumped"]
    assert "#   spare: empty" in Path("contract.yaml").read_text()

    scenario_file = Path("scenario.yaml")
    scenario_file.write_text(scenario_file.read_text().replace("1000", "200"))  # windows and controls
    append_lenient_thresholds(scenario_file)
    result = run_cli(
        "run", "contract.yaml", "scenario.yaml", "--effort", "quick", "--store", "store", "--json"
    )
    assert result.exit_code == 0, result.failure_details
    generated = tailsmith.load(result.json_lines[0]["ref"], "store")
    windows = generated.groupby("window_id")
    assert generated.is_control.mean() == 0.5
    assert windows.temperature.mean()[~windows.is_control.first()].min() > frame.temperature.quantile(0.75)
    assert generated.timestamp.min() > frame.timestamp.max()
    assert set(generated.wind_dir) == set(COMPASS_POINTS)
    assert windows.pumped.diff().min() >= 0
    assert windows.pumped.diff().mean() == pytest.approx(9, rel=0.05)
    report = Path(result.json_lines[0]["path"], "report.html").read_text(encoding="utf-8")
    assert f"train_until&#39;: <b>{(frame.timestamp >= '2022-10-01').sum():,}</b>" in report


# Each `write_*` function saves a frame in the working directory and returns the location.
def write_csv(frame, name="a.csv", **options):
    frame.to_csv(name, index=False, **options)
    return name


def write_parquet(frame):
    frame.to_parquet("a.parquet")
    return "a.parquet"


def write_partitions(frame):
    frame.to_parquet("data", partition_cols=["station"])
    return "data"


def write_csv_per_station(frame):
    Path("data").mkdir()
    for station, rows in frame.groupby("station"):
        write_csv(rows.drop(columns="station"), f"data/{station}.csv")
    return "data"


def replace_timestamp(frame, **columns):
    return frame.assign(**columns).drop(columns="timestamp")


def split_timestamp(frame, **formats):
    columns = {name: frame.timestamp.dt.strftime(time_format) for name, time_format in formats.items()}
    return replace_timestamp(frame, **columns)


def format_timestamp(frame, time_format):
    return frame.assign(timestamp=frame.timestamp.dt.strftime(time_format))


def shift_timestamp(frame, seconds):
    return frame.assign(timestamp=frame.timestamp + pd.to_timedelta(seconds, "s"))


def convert_to_epoch(frame, unit):
    return frame.timestamp.dt.as_unit(unit).astype(int)


def obscure_entity_name(frame):
    return frame.rename(columns={"station": "where"})


EQUIVALENT_WRITERS = {
    "hive partitions": write_partitions,
    "file per entity": write_csv_per_station,
    "date, hour, minute": lambda frame: write_csv(
        split_timestamp(frame, date="%Y-%m-%d", hour="%H", minute="%M")
    ),
    "MM and mm": lambda frame: write_csv(split_timestamp(frame, YY="%Y", MM="%m", DD="%d", hh="%H", mm="%M")),
    "day of year": lambda frame: write_csv(split_timestamp(frame, year="%Y", doy="%j", time="%H%M")),
    "unnamed epoch": lambda frame: write_csv(replace_timestamp(frame, rx=convert_to_epoch(frame, "s"))),
    "pandas index": lambda frame: write_parquet(frame.set_index("timestamp").rename_axis(None)),
    "shuffled rows": lambda frame: write_parquet(obscure_entity_name(frame.sample(frac=1, random_state=0))),
    "epoch milliseconds": lambda frame: write_parquet(frame.assign(timestamp=convert_to_epoch(frame, "ms"))),
    "long format": lambda frame: write_parquet(frame.melt(["timestamp", "station"])),
    "sentinel and metadata": lambda frame: write_csv(
        frame.fillna(-999).assign(row=frame.index, lat=48.8, firmware="v1"), "a.tsv", sep="\t"
    ),
    "BOM and CRLF": lambda frame: write_csv(frame, na_rep="---", encoding="utf-8-sig", lineterminator="\r\n"),
    "US date": lambda frame: write_csv(format_timestamp(frame, "%m/%d/%Y %I:%M:%S %p")),
    "German date": lambda frame: write_csv(format_timestamp(frame, "%d.%m.%y %H:%M"), sep=";", decimal=","),
    "month abbreviation": lambda frame: write_csv(format_timestamp(frame, "%d-%b-%Y %H:%M")),
    "digits only": lambda frame: write_csv(format_timestamp(frame, "%Y%m%d%H")),
    "month name": lambda frame: write_csv(format_timestamp(frame, "%B %d, %Y %H:%M")),
    "Excel days": lambda frame: write_csv(
        frame.assign(timestamp=(frame.timestamp - pd.Timestamp("1899-12-30")) / pd.Timedelta(days=1))
    ),
    "blank rows": lambda frame: write_csv(pd.concat([frame.assign(inlet="Air"), frame[:3][[]]]), na_rep=""),
    "date and hour": lambda frame: write_csv(
        frame.assign(timestamp=frame.timestamp.dt.date, hour=frame.timestamp.dt.hour)
    ),
    "integer components": lambda frame: write_csv(
        replace_timestamp(
            frame, **{name: getattr(frame.timestamp.dt, name) for name in ("year", "month", "day", "hour")}
        )
    ),
    "jittered times": lambda frame: write_csv(shift_timestamp(frame, frame.index % 7 - 3)),
    "interleaved entities": lambda frame: write_csv(
        obscure_entity_name(shift_timestamp(frame, frame.index / 3000).sort_values("timestamp"))
    ),
}


@pytest.fixture(scope="module")
def small_frame(air_frame):
    return air_frame.query("station in ('centre', 'hills')").reset_index(drop=True)


@pytest.fixture(scope="module")
def reference_values(run_cli, small_frame, tmp_path_factory):
    """The windows that `init` gives for `small_frame` as plain Parquet."""
    with contextlib.chdir(tmp_path_factory.mktemp("reference")):
        assert run_cli("init", write_parquet(small_frame)).exit_code == 0
        reference = Contract.from_file("contract.yaml")
        assert (reference.frequency, reference.window) == ("1h", 24)
        assert list(reference.conditions) == ["temperature", "wind", "rain"]
        assert reference.conditions["rain"].summary == "sum"
        return ingest_source(reference).values


@pytest.mark.parametrize("write_source", EQUIVALENT_WRITERS.values(), ids=EQUIVALENT_WRITERS)
def test_init_gives_same_windows_for_each_source_format(
    run_init, small_frame, reference_values, write_source
):
    assert np.array_equal(ingest_source(run_init(write_source(small_frame))).values, reference_values)


@pytest.mark.parametrize(("frequency", "expected_length"), [("2h", 12), ("6h", 56)])
def test_window_is_one_day_unless_day_has_too_few_steps(run_init, rng, frequency, expected_length):
    times = pd.date_range("2024-01-01", periods=3000, freq=frequency)
    frame = pd.DataFrame({"time": times, "x": rng.normal(size=3000)})
    assert run_init(write_parquet(frame)).window == expected_length


def test_init_makes_one_window_per_machine_cycle_and_requests_fault(run_init, rng):
    cycle, second = np.divmod(np.arange(300 * 40), 40)
    columns = {"run": cycle, "second": second, "load": rng.normal(size=len(cycle)), "fault": cycle % 30 < 4}
    contract = run_init(write_parquet(pd.DataFrame(columns)))
    assert (contract.time, contract.entity, contract.window) == ("second", ["run"], 40)
    assert Scenario.from_file("scenario.yaml").when == {"fault": [True]}


def test_999_is_sentinel_only_in_column_where_it_is_an_outlier(run_init, air_frame):
    pressure = 990 + air_frame.index * 7 % 30
    wind = air_frame.wind.mask(air_frame.index % 99 == 5, 999)
    contract = run_init(write_parquet(air_frame.assign(pressure=pressure, wind=wind)))
    assert contract.get_sentinel_values("wind") == [999]
    assert contract.get_sentinel_values("pressure") == []


@pytest.mark.parametrize("sentinel", [-1, -127, 9.96921e36])
def test_init_detects_common_sentinels(run_init, air_frame, sentinel):
    ozone = (air_frame.o3 + 2).mask(air_frame.index % 99 == 5, sentinel)
    assert run_init(write_parquet(air_frame.assign(o3=ozone))).get_sentinel_values("o3") == [sentinel]


def test_init_warns_when_many_steps_are_in_no_window(run_cli, air_frame):
    is_kept = (air_frame.timestamp < "2021-03-01") | (air_frame.timestamp.dt.hour < 12)
    result = run_cli("init", write_parquet(air_frame[is_kept]), "--window", "24")
    assert "steps with readings lie in no complete window" in result.stdout


def test_init_detects_single_fault_and_sentinel_in_large_source(run_init, rng):
    frame = pd.DataFrame({"x": rng.normal(size=1_400_000), "fault": 0})
    frame.loc[1_300_000, ["x", "fault"]] = -999, 1
    contract = run_init(write_parquet(frame), "--window", "200")
    assert (contract.missing, list(contract.conditions)) == ([-999], ["fault"])


def test_flags_override_inferred_values(run_init, air_frame):
    location = write_parquet(air_frame.assign(logged=air_frame.timestamp + pd.Timedelta(days=400)))
    flags = (
        "--name custom --time logged --entity --where station==hills --frequency 2h --window 6 "
        "--missing -1 x --signals o3,no2 --conditions rain:max --bounds o3=0:900 --timezone UTC"
    )
    assert run_init(location, *flags.split()).model_dump(exclude_defaults=True) == {
        "name": "custom",
        "source": "a.parquet",
        "time": "logged",
        "timezone": "UTC",
        "frequency": "2h",
        "where": ["station==hills"],
        "window": 6,
        "missing": [-1, "x"],
        "signals": {"o3": {"min": 0, "max": 900}, "no2": {"min": 0}},
        "conditions": {"rain": {"min": 0, "summary": "max"}},
    }


def test_init_escapes_column_names_with_yaml_syntax(run_init, air_frame):
    names = {"pm25": "a: b #c", "no2": 'x"\nwindow: 3', "o3": "true", "wind": "*é\u2028[1]", "rain": "1e3"}
    contract = run_init(write_parquet(air_frame.rename(columns=names).assign(**{"unused\nstride: 1": 0})))
    assert list(contract.signals) == [names[name] for name in air_frame if name in names]
    assert (contract.window, contract.stride) == (24, None)


@pytest.mark.parametrize(
    ("write_source", "flags", "expected_pattern"),
    [
        (write_csv, ["--time", "when"], "--time: the data has no column 'when'"),
        (write_csv, ["--window", "2000"], "--window: too little data"),
        (write_csv, ["--delimiter", "ab"], "--delimiter: 'ab' must be one character"),
        (write_csv, ["--bounds", "o3=5"], "--bounds: write 'o3=5' like"),
        (write_csv, ["-o", "a.csv", "--force"], "give the name of a YAML file"),
        (lambda frame: write_csv(frame.assign(o3=frame.o3.map("{} ppb".format))), [], "o3 holds '15.9 ppb'"),
        (
            lambda frame: write_csv(format_timestamp(frame, "day %j of %Y at %H")),
            [],
            "timestamp: 'day 001 of 2021 at 00' .*--time-format",
        ),
        (lambda frame: write_csv(frame[:0]), [], "has no rows"),
        (
            lambda frame: write_csv(frame.assign(station="é"), encoding="cp1252"),
            ["--encoding", "utf-8"],
            "'encoding'.*--encoding",
        ),
        (
            lambda frame: write_csv(frame.assign(o3=frame.o3.mask(frame.index == 9, "<0.5"))),
            [],
            "o3 holds '<0.5'.*--missing",
        ),
        (
            lambda frame: write_csv(frame[:24].assign(timestamp="01/02/2024 10:00")),
            [],
            "is ambiguous; add --time-format",
        ),
    ],
)
def test_init_writes_nothing_for_invalid_input(run_cli, air_frame, write_source, flags, expected_pattern):
    result = run_cli("init", write_source(air_frame.astype({"o3": object})), *flags)
    assert (result.exit_code, result.stdout, list(Path().glob("*.yaml"))) == (2, "", [])
    assert re.search(expected_pattern, result.stderr, re.DOTALL), result.stderr


def test_init_writes_source_relative_to_contract(run_cli, air_frame):
    (output,) = run_cli("init", write_parquet(air_frame), "-o", "in/air.yaml", "--json").json_lines
    assert output["scenario"] == "in/air-scenario.yaml"
    assert Contract.from_file("in/air.yaml").source == "../a.parquet"


def test_init_replaces_existing_file_only_with_force(run_cli, air_frame):
    Path("air.yaml").write_text("existing")
    assert run_cli("init", write_parquet(air_frame), "-o", "air.yaml").exit_code == 2
    assert Path("air.yaml").read_text() == "existing"
    assert run_cli("init", "a.parquet", "-o", "air.yaml", "--force").exit_code == 0
    assert Contract.from_file("air.yaml").window == 24


def test_inspect_counts_gaps_and_distinct_events(run_cli, run_init, rng):
    day = np.arange(24 * 200) // 24
    frame = pd.DataFrame({"time": pd.date_range("2024-01-01", periods=len(day), freq="h")})
    frame = frame.assign(x=rng.normal(size=len(day)), fault=np.isin(day, [10, 11, 12, 90, 150, 151]) * 1)
    frame = frame.drop(range(24 * 50, 24 * 52))
    run_init(write_parquet(frame))

    (overview,) = run_cli("inspect", "contract.yaml", "--json", "--store", "store").json_lines
    assert overview["coverage"]["longest_gaps"] == [{"from": "2024-02-20 00:00:00", "steps": 48}]
    rarest_case = overview["conditions"][0]["cases"][0]
    assert [rarest_case[key] for key in ("when", "windows", "events", "evidence")] == [1, 6, 3, "sparse"]
    assert overview["ranges"]["x"][1] == frame.x.max()

    text = run_cli("inspect", "contract.yaml").stdout
    assert "Coverage: 99.0%" in text
    assert re.search(r"fault: 1 +3\.0% +6 +3 ", text)
    assert not Path("store").exists()
