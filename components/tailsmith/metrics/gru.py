"""The small GRU of the discriminative and predictive scores (Yoon et al. 2019)."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from tailsmith.arrays import Array
from tailsmith.metrics.training import fit_network, sample_batch

_BATCH_SIZE = 128


class _GruNetwork(nn.Module):
    """A one-layer GRU with a linear head. Its hidden size is half of the data's channel count."""

    def __init__(self, input_size: int, channel_count: int) -> None:
        super().__init__()
        hidden_size = max(1, channel_count // 2)
        self.gru = nn.GRU(input_size, hidden_size, batch_first=True, device="meta")
        self.head = nn.Linear(hidden_size, 1, device="meta")

    def forward(self, windows: Tensor) -> Tensor:
        """Map `windows`, shape (windows, steps, input size), to logits of shape (windows, steps)."""
        hidden_states, _ = self.gru(windows)
        logits: Tensor = self.head(hidden_states)
        return logits[..., 0]


def measure_classifier_accuracy(
    training: Array, test: Array, update_count: int, rng: np.random.Generator
) -> float:
    """Train a GRU to separate two sets of windows, and return its accuracy on `test`.

    `training` and `test` are float32 of shape (2, windows, steps, channels). `rng` draws the initial weights
    and the `update_count` batches.
    """
    channel_count = training.shape[-1]
    network = _GruNetwork(channel_count, channel_count)

    def compute_margins(sets: list[Tensor]) -> Tensor:
        """Return the last step's logit, signed so that it is positive for a correct prediction."""
        first_logits, second_logits = network(torch.cat(sets))[:, -1].chunk(2)
        return torch.cat([first_logits, -second_logits])

    def compute_loss() -> Tensor:
        batches = [sample_batch(windows, _BATCH_SIZE, rng) for windows in training]
        return -functional.logsigmoid(compute_margins(batches)).mean()

    fit_network(network, compute_loss, update_count, rng)
    test_margins = compute_margins([torch.from_numpy(windows) for windows in test])
    return float((test_margins > 0).double().mean())


def measure_forecast_error(
    training: Array, test: Array, update_count: int, rng: np.random.Generator
) -> float:
    """Train a GRU to predict the last channel's next step from the others, and return its MAE on `test`.

    `training` and `test` are float32 of shape (windows, steps, channels), scaled to about [0, 1]. `rng` draws
    the initial weights and the `update_count` batches.
    """
    channel_count = training.shape[2]
    network = _GruNetwork(channel_count - 1, channel_count)

    def compute_error(windows: Tensor) -> Tensor:
        predictions = network(windows[:, :-1, :-1]).sigmoid()
        return functional.l1_loss(predictions, windows[:, 1:, -1])

    fit_network(network, lambda: compute_error(sample_batch(training, _BATCH_SIZE, rng)), update_count, rng)
    return float(compute_error(torch.from_numpy(test)))
