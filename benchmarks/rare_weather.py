"""Pollutants generated for Beijing weather that is removed from the source, scored against the real days.

python -m benchmarks.rare_weather [TEST ...]
"""

import sys
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from benchmarks.commands import train_and_run_scenario
from benchmarks.harness import (
    DATA_DIRECTORY,
    GENERATOR_KEY,
    RUNS_DIRECTORY,
    Record,
    load_or_measure,
    load_shipped_contract,
    print_table,
)
from tailsmith import metrics
from tailsmith.arrays import Array

CACHE_PREFIX = f"rare_weather/{GENERATOR_KEY}"
SIGNALS = ["PM2.5", "PM10", "SO2", "NO2", "CO", "O3"]
WEATHER_SUMMARIES = {"TEMP": "mean", "DEWP": "mean", "PRES": "mean", "WSPM": "mean", "RAIN": "sum"}
# A test holds out the dates whose mean over the stations meets its query.
QUERY_BY_TEST = {
    "heat": "TEMP > 28.5",
    "wind": "WSPM > 3",
    "gap": "5 < TEMP < 10",
    "dry": "DEWP < -20",
    "rain": "RAIN > 10",
}
HOURS_PER_DAY = 24
MAX_MISSING_HOURS = 3  # in any column of a station-day
DRAWS_PER_DAY = 6
ANALOG_NEIGHBOR_COUNT = 50
ANALOG_STATION_WEIGHT = 0.5  # of the one-hot station, against standardized weather
ANALOG_SEED_COUNT = 5
_OZONE_CHANNEL = SIGNALS.index("O3")


class StationDays(NamedTuple):
    """Beijing's hourly rows, and its station-days with short gaps interpolated."""

    source: pd.DataFrame  # all rows, with the additional column `date`
    conditions: pd.DataFrame  # a row for each station-day: station, date and weather
    signals: Array  # (station-days, hours, signals)


@cache
def load_station_days() -> StationDays:
    """Return the station-days that lack at most `MAX_MISSING_HOURS` in every column."""
    source = pd.read_parquet(DATA_DIRECTORY / "beijing.parquet")
    source = source.sort_values(["station", "timestamp"], ignore_index=True)
    source["date"] = source.timestamp.dt.floor("D")
    columns = [*SIGNALS, *WEATHER_SUMMARIES]
    missing_hours = source[columns].isna().groupby([source.station, source.date]).transform("sum").max(axis=1)
    interpolated = source.groupby("station")[columns].transform(
        lambda column: column.interpolate(limit_direction="both")
    )
    complete_rows = source.assign(**interpolated)[missing_hours <= MAX_MISSING_HOURS]
    conditions = complete_rows.groupby(["station", "date"]).agg(WEATHER_SUMMARIES).reset_index()
    signals = complete_rows[SIGNALS].to_numpy().reshape(-1, HOURS_PER_DAY, len(SIGNALS))
    return StationDays(source, conditions, signals)


def find_held_out_dates(test: str) -> pd.Index:
    """Return the dates that `test` holds out."""
    daily_weather = load_station_days().conditions.groupby("date")[list(WEATHER_SUMMARIES)].mean()
    return daily_weather.query(QUERY_BY_TEST[test]).index


def find_held_out_days(test: str) -> Array:
    """Return a mask of the station-days that `test` holds out."""
    return np.asarray(load_station_days().conditions.date.isin(find_held_out_dates(test)))


def build_requested_conditions(test: str) -> pd.DataFrame:
    """Return the conditions of each held-out station-day of `test`, repeated `DRAWS_PER_DAY` times."""
    conditions = load_station_days().conditions[find_held_out_days(test)].drop(columns="date")
    return conditions.loc[conditions.index.repeat(DRAWS_PER_DAY)].reset_index(drop=True)


def compute_crps(draws: Array, observed: Array, channel_std: Array) -> float:
    """Return the continuous ranked probability score, E|X − y| − E|X − X'| / 2, on log(1 + value).

    Args:
        draws: The samples X, shape (days, draws, hours, signals).
        observed: The real values y, shape (days, hours, signals).
        channel_std: The unit of each signal after the log transform.
    """
    draws = np.log1p(draws) / channel_std
    observed = np.log1p(observed) / channel_std
    pair_distances = [
        np.abs(draws[:, first] - draws[:, second]).mean()
        for first in range(draws.shape[1])
        for second in range(first)
    ]
    return float(np.abs(draws - observed[:, None]).mean() - np.mean(pair_distances) / 2)


def sample_analogs(is_held_out: Array, seed: int) -> Array:
    """Return the baseline's draws with `seed`, shape (days in `is_held_out`, draws, hours, signals).

    Each is a real training day, drawn from the nearest in standardized conditions.
    """
    days = load_station_days()
    weather = days.conditions[list(WEATHER_SUMMARIES)].assign(RAIN=np.log1p(days.conditions.RAIN))
    standardized = (weather - weather[~is_held_out].mean()) / weather[~is_held_out].std()
    points = np.hstack([standardized, ANALOG_STATION_WEIGHT * pd.get_dummies(days.conditions.station)])
    _, neighbor_indices = KDTree(points[~is_held_out]).query(points[is_held_out], ANALOG_NEIGHBOR_COUNT)
    rng = np.random.default_rng(seed)
    neighbor_ranks = rng.integers(ANALOG_NEIGHBOR_COUNT, size=(len(neighbor_indices), DRAWS_PER_DAY))
    analog_indices: Array = np.take_along_axis(neighbor_indices, neighbor_ranks, axis=1)
    return days.signals[~is_held_out][analog_indices]


def score_generated_frame(test: str, frame: pd.DataFrame) -> Record:
    """Return the scores of `frame` and of the analogs on `test`.

    `frame` holds one day for each row of `build_requested_conditions`, in the same order.
    """
    signals = load_station_days().signals
    is_held_out = find_held_out_days(test)
    observed = signals[is_held_out]
    bounds = (signals.min(axis=(0, 1)), signals.max(axis=(0, 1)))
    channel_std = np.log1p(signals).std(axis=(0, 1))

    def score_draws(draws: Array) -> pd.Series:
        pooled = np.concatenate(draws)
        return pd.Series(
            {
                "vds": metrics.vds(observed, pooled, bounds=bounds),
                "fdds": metrics.fdds(observed, pooled),
                "crps": compute_crps(draws, observed, channel_std),
                "O3": pooled[..., _OZONE_CHANNEL].mean(),
            }
        )

    generated = frame[SIGNALS].to_numpy(float).reshape(-1, DRAWS_PER_DAY, HOURS_PER_DAY, len(SIGNALS))
    scores = score_draws(generated)
    seed_scores = [score_draws(sample_analogs(is_held_out, seed)) for seed in range(ANALOG_SEED_COUNT)]
    analog_scores = pd.DataFrame(seed_scores).mean()
    return {
        **scores,
        **analog_scores.add_prefix("analog_"),
        **(scores / analog_scores)[["crps", "fdds"]].add_suffix("_ratio"),
        "real_O3": observed[..., _OZONE_CHANNEL].mean(),
        "dates": len(find_held_out_dates(test)),
        "novelty": metrics.novelty(signals[~is_held_out], np.concatenate(generated)),
    }


def prepare_inputs(test: str, directory: Path) -> tuple[Record, Record]:
    """Write the source and requested rows of `test` to `directory`, and return its contract and scenario."""
    source = load_station_days().source
    directory.mkdir(parents=True, exist_ok=True)
    source[~source.date.isin(find_held_out_dates(test))].to_parquet(directory / "source.parquet")
    build_requested_conditions(test).to_parquet(directory / "rows.parquet")
    contract = load_shipped_contract("beijing").model_dump(exclude_defaults=True)
    # With no holdout, the generator has the same training days as the analogs.
    contract |= {"source": "source.parquet", "holdout": 0}
    return contract, {"name": test, "rows": "rows.parquet"}


def measure_test(test: str) -> Record:
    """Return the training time, verdict and scores of the default generator on `test`."""
    directory = RUNS_DIRECTORY / CACHE_PREFIX / test
    run = train_and_run_scenario(directory, *prepare_inputs(test, directory))
    return run.summary | score_generated_frame(test, run.frame)


def main() -> None:
    """Print the results of the tests named on the command line, or of all."""
    tests = sys.argv[1:] or list(QUERY_BY_TEST)
    results = {test: load_or_measure(f"{CACHE_PREFIX}/{test}", partial(measure_test, test)) for test in tests}
    print_table("Held-out weather", results, transpose=True)


if __name__ == "__main__":
    main()
