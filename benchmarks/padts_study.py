"""The PaD-TS paper's experiments at training budgets for a CPU, compared with `cascade` and TimeVAE.

python -m benchmarks.padts_study [table lengths ablations]
"""

import sys
import time
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from benchmarks.harness import Record, load_or_measure, print_table
from benchmarks.models import generate_values
from benchmarks.padts_sources import PAPER_WINDOW_LENGTH, load_paper_source
from tailsmith import metrics
from tailsmith.arrays import Array
from tailsmith.generators.cts.timevae import TimeVae
from tailsmith.generators.model import Model
from tailsmith.generators.preprocessing.encoder import ChannelEncoder
from tailsmith.generators.preprocessing.scalers import MinMaxScaler
from tailsmith.generators.settings import Settings
from tailsmith.generators.training.devices import use_torch_seed
from tailsmith.generators.training.tensors import to_float_tensor
from tailsmith.windows import Request, Windows

UPDATE_COUNT = 1000
TIME_VAE_LATENT_SIZE = 16
# At the paper's learning rate so few updates learn almost nothing, and its sampler takes longer than they do.
RECIPE_OPTIONS = {"paper": {"recipe": "paper", "rate": "0.002", "sampler": "solver"}, "default": {}}
ABLATION_OPTIONS = {
    "full": {},
    "no time channel": {"time_channel": "false"},
    "no feature channel": {"feature_channel": "false"},
    "no population loss": {"population": "false"},
    "no same step": {"same_step": "false"},
    "alpha 0.005": {"alpha": "0.005"},
    "alpha 0.05": {"alpha": "0.05"},
}


class Budget(NamedTuple):
    """The sizes that depend on the window length."""

    stride: int
    generated_window_count: int
    gru_update_count: int


SHORT_WINDOW_BUDGET = Budget(stride=1, generated_window_count=2000, gru_update_count=2000)
LONG_WINDOW_BUDGET = Budget(stride=8, generated_window_count=500, gru_update_count=300)


@lru_cache(maxsize=1)
def load_source_windows(source_name: str, window_length: int, stride: int) -> Windows:
    """Return the windows of `source_name` with `window_length` and `stride`. The last result is cached."""
    return load_paper_source(source_name, window_length, stride).ingest_windows()


def generate_with_time_vae(windows: Windows, window_count: int) -> Array:
    """Return `window_count` windows from a TimeVAE trained on `windows`.

    It is used as its authors use it: with min-max scaling, and latents drawn from the prior.
    """
    schema = windows.schema
    scaler = MinMaxScaler.fit(ChannelEncoder(schema), windows.values)
    _, scaled_series = scaler.transform(windows.values)
    with use_torch_seed(0):
        network = TimeVae(
            window_length=schema.window_length,
            channel_count=scaled_series.shape[2],
            latent_size=TIME_VAE_LATENT_SIZE,
            period=schema.window_length,
            widths=(50, 100, 200),
            reconstruction_weight=3,
        )
        network.fit(to_float_tensor(scaled_series), UPDATE_COUNT)
    latents = np.random.default_rng(0).standard_normal((window_count, TIME_VAE_LATENT_SIZE))
    values = scaler.inverse_transform(np.empty((window_count, 0)), network.decode(latents))
    for index, channel in enumerate(schema.channels):
        if channel.copy_of:
            values[:, :, index] = values[:, :, schema.channel_index_by_name[channel.copy_of]]
    return values


@dataclass(frozen=True)
class Case:
    """One model on one source, which is one row of a table."""

    source_name: str
    window_length: int
    label: str
    settings: Settings | None  # None for TimeVAE
    has_all_scores: bool = True  # False omits the discriminative score and novelty

    def measure_scores(self) -> Record:
        """Train and sample the model, and return its CPU time and scores."""
        budget = SHORT_WINDOW_BUDGET if self.window_length == PAPER_WINDOW_LENGTH else LONG_WINDOW_BUDGET
        windows = load_source_windows(self.source_name, self.window_length, budget.stride)
        start_time = time.process_time()
        if self.settings is None:
            generated = generate_with_time_vae(windows, budget.generated_window_count)
        else:
            request = Request(windows.schema, budget.generated_window_count)
            generated = generate_values(Model.fit(windows, self.settings), request)
        result = {"cpu_seconds": time.process_time() - start_time}

        real = windows.values[~windows.is_overlapping]
        result["vds"] = metrics.vds(real, generated)
        result["fdds"] = metrics.fdds(real, generated)
        if self.has_all_scores:
            result["discriminative"] = metrics.discriminative_score(
                real, generated, updates=budget.gru_update_count, runs=1
            )
            stride = windows.schema.contract.stride or self.window_length
            result["novelty"] = metrics.novelty(real, generated, overlap=self.window_length // stride - 1)
        return result


def build_padts_settings(options: dict[str, str], seed: int = 0) -> Settings:
    """Return the settings of a small `padts` with the additional `options` and `seed`."""
    return Settings("padts", seed=seed, options={"updates": str(UPDATE_COUNT), "width": "64"} | options)


def iter_ablation_cases() -> Iterator[Case]:
    """Yield each ablation of each recipe on Stocks, and the full model with a second seed."""
    for recipe, recipe_options in RECIPE_OPTIONS.items():
        settings_by_label = {
            label: build_padts_settings(recipe_options | options)
            for label, options in ABLATION_OPTIONS.items()
        }
        settings_by_label["another seed"] = build_padts_settings(recipe_options, seed=1)
        for label, settings in settings_by_label.items():
            yield Case("stocks", PAPER_WINDOW_LENGTH, f"{recipe}, {label}", settings, has_all_scores=False)


def iter_cases(part: str) -> Iterator[Case]:
    """Yield the cases of `part`: "table", "lengths" or "ablations"."""
    if part == "ablations":
        yield from iter_ablation_cases()
        return
    sources_by_part = {
        "table": [(name, PAPER_WINDOW_LENGTH) for name in ("sines", "stocks", "energy", "fmri")],
        "lengths": [("energy", window_length) for window_length in (64, 128, 256)],
    }
    for source_name, window_length in sources_by_part[part]:
        yield Case(source_name, window_length, "padts", build_padts_settings({}))
        yield Case(source_name, window_length, "cascade", Settings(effort="quick"))
        yield Case(source_name, window_length, "TimeVAE", None)


def main() -> None:
    """Print the parts named on the command line, or all."""
    for part in sys.argv[1:] or ["table", "lengths", "ablations"]:
        rows = {}
        for case in iter_cases(part):
            label = f"{case.source_name}-{case.window_length} {case.label}"
            rows[label] = load_or_measure(f"padts_study/{label}", case.measure_scores)
        print_table(part, rows)


if __name__ == "__main__":
    main()
