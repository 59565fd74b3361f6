"""Simulates hourly weather and air pollution. The logarithm of each pollutant is linear in its drivers."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.signal import lfilter

from tailsmith.arrays import Array


class Station(NamedTuple):
    """How one station differs from the region."""

    traffic: float  # added to the logarithm of the exhaust level
    temperature_offset: float  # °C


class _RegionalSeries(NamedTuple):
    """The drivers that all stations share, each of shape (hours,)."""

    daily_cycle: Array  # from -1 to 1, with its peak at 15:00
    rush_hour: Array
    wind_anomaly: Array
    smog_anomaly: Array
    rain: Array  # mm
    wetness: Array  # a decaying sum of recent rain, which cools the air and washes out pollutants
    base_temperature: Array  # °C, without the daily cycle


# Ground truth: the change in each pollutant's logarithm for one more degree of the day's temperature.
TEMPERATURE_COEFFICIENTS = {"pm25": -0.015, "no2": -0.01, "o3": 0.05}
STATIONS = {
    "centre": Station(traffic=0.4, temperature_offset=1.0),
    "harbour": Station(traffic=0.1, temperature_offset=0.0),
    "hills": Station(traffic=-0.6, temperature_offset=-1.5),
    "suburb": Station(traffic=-0.1, temperature_offset=0.3),
}
_MISSING_READING_PROBABILITY = 0.005
_DAYS_PER_OUTAGE = 120
_OUTAGE_HOURS = (6, 72)  # the range of an outage's length


def simulate_air_quality(days: int = 1095, seed: int = 0) -> pd.DataFrame:
    """Return `days` days of hourly rows for each station from 2021-01-01, determined by `seed`.

    The columns are timestamp, station, pm25, no2, o3, temperature, wind and rain. The stations share their
    weather. Some pollutant readings are NaN, and outages of hours to days remove whole rows.
    """
    rng = np.random.default_rng(seed)
    hour_count = days * 24
    region = _simulate_region(rng, hour_count)
    frames = []
    for name, station in STATIONS.items():
        frame = _simulate_station(rng, region, station)
        for pollutant in TEMPERATURE_COEFFICIENTS:
            frame.loc[rng.random(hour_count) < _MISSING_READING_PROBABILITY, pollutant] = np.nan
        frame.insert(0, "timestamp", pd.date_range("2021-01-01", periods=hour_count, freq="h"))
        frame.insert(1, "station", name)
        is_outage = _sample_outages(rng, hour_count, outage_count=days // _DAYS_PER_OUTAGE + 1)
        frames.append(frame[~is_outage])
    return pd.concat(frames, ignore_index=True)


def _simulate_region(rng: np.random.Generator, hour_count: int) -> _RegionalSeries:
    hour_of_day = np.arange(hour_count) % 24
    years = np.arange(hour_count) / (24 * 365.25)
    weather_front = _sample_ar1(rng, hour_count, timescale=10)
    wind_anomaly = _sample_ar1(rng, hour_count, timescale=14)
    smog_anomaly = _sample_ar1(rng, hour_count, timescale=30)
    rain_intensity = np.exp(0.6 * _sample_ar1(rng, hour_count, timescale=2) + 1)
    rain = np.maximum(weather_front - 1.5, 0) * rain_intensity
    wetness = np.minimum(lfilter([0.25], [1, -0.85], rain), 2)
    seasonal_temperature = 13 - 11 * np.cos(2 * np.pi * (years - 0.05))
    temperature_anomaly = 3.2 * _sample_ar1(rng, hour_count, timescale=70)
    morning_peak = _compute_gaussian_peak(hour_of_day, peak_hour=8, width=1.5)
    evening_peak = _compute_gaussian_peak(hour_of_day, peak_hour=18, width=2)
    return _RegionalSeries(
        daily_cycle=np.cos(2 * np.pi * (hour_of_day - 15) / 24),
        rush_hour=morning_peak + 0.8 * evening_peak,
        wind_anomaly=wind_anomaly,
        smog_anomaly=smog_anomaly,
        rain=rain,
        wetness=wetness,
        base_temperature=seasonal_temperature + temperature_anomaly - wetness,
    )


def _simulate_station(rng: np.random.Generator, region: _RegionalSeries, station: Station) -> pd.DataFrame:
    """Return one station's pollutants and weather for every hour, rounded to one decimal."""

    def sample_noise(std: float, timescale: float) -> Array:
        return std * _sample_ar1(rng, len(region.rain), timescale)

    base_temperature = region.base_temperature + station.temperature_offset + sample_noise(0.3, 6)
    wind = np.exp(0.7 + 0.45 * region.wind_anomaly + 0.15 * region.daily_cycle + sample_noise(0.12, 2))
    stagnation = 0.7 - np.log(wind)
    exhaust = station.traffic + 0.5 * region.rush_hour + 0.35 * stagnation + sample_noise(0.15, 4)

    log_pm25 = 3.5 + 0.5 * exhaust + 0.45 * stagnation + 0.35 * region.smog_anomaly - 0.5 * region.wetness
    log_pm25 += sample_noise(0.1, 3)
    log_no2 = 3.4 + exhaust + 0.1 * region.smog_anomaly - 0.15 * region.wetness
    log_no2 += sample_noise(0.06, 1)
    log_o3 = 3.2 + 0.55 * region.daily_cycle - 0.4 * exhaust - 0.2 * region.wetness
    log_o3 += sample_noise(0.12, 20)
    log_o3 += sample_noise(0.06, 2)

    columns = {
        name: np.exp(log_level + TEMPERATURE_COEFFICIENTS[name] * base_temperature)
        for name, log_level in {"pm25": log_pm25, "no2": log_no2, "o3": log_o3}.items()
    }
    columns["temperature"] = base_temperature + 4.5 * region.daily_cycle
    columns["wind"] = wind
    columns["rain"] = region.rain * np.exp(sample_noise(0.2, 1))
    return pd.DataFrame(columns).round(1)


def _sample_outages(rng: np.random.Generator, hour_count: int, outage_count: int) -> Array:
    """Return a mask, shape (hour_count,), of the hours in `outage_count` random outages."""
    is_outage = np.zeros(hour_count, dtype=bool)
    for start in rng.integers(hour_count, size=outage_count):
        is_outage[start : start + rng.integers(*_OUTAGE_HOURS)] = True
    return is_outage


def _sample_ar1(rng: np.random.Generator, hour_count: int, timescale: float) -> Array:
    """Return an AR(1) process of unit variance whose autocorrelation decays over `timescale` hours.

    x[t] = φ x[t-1] + sqrt(1 - φ²) ε[t], with φ = exp(-1 / timescale) and standard normal ε.
    """
    phi = np.exp(-1 / timescale)
    return np.asarray(lfilter([np.sqrt(1 - phi**2)], [1, -phi], rng.standard_normal(hour_count)))


def _compute_gaussian_peak(hour_of_day: Array, peak_hour: float, width: float) -> Array:
    """Return exp(-((hour_of_day - peak_hour) / width)² / 2)."""
    return np.asarray(np.exp(-(((hour_of_day - peak_hour) / width) ** 2) / 2))
