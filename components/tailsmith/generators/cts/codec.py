"""Conversion between windows and latent vectors: a scaler followed by an autoencoder."""

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import gaussian_filter1d

from tailsmith.arrays import Array
from tailsmith.generators.cts.autoencoder import Autoencoder
from tailsmith.generators.preprocessing.scalers import Scaler

_SMOOTHING_STD_STEPS = 1.0


@dataclass(frozen=True, eq=False)
class LatentCodec:
    """Encodes a window as the scaler's summary statistics followed by the autoencoder's latent code.

    In all methods, `values` has shape (windows, steps, channels) in source units, `latents` has shape
    (windows, latents), and `residual` has shape (windows, steps, encoded channels) in scaled units.
    """

    scaler: Scaler
    autoencoder: Autoencoder

    def encode(self, values: Array) -> tuple[Array, Array]:
        """Return the latent means and standard deviations of `values`; the latter are 0 for the summary."""
        summary, series = self.scaler.transform(values)
        mean, std = self.autoencoder.encode(series)
        return np.hstack([summary, mean]), np.hstack([0 * summary, std])

    def decode(self, latents: Array) -> Array:
        """Return the windows reconstructed from `latents`."""
        summary, code = self.split_latents(latents)
        return self.scaler.inverse_transform(summary, self.autoencoder.decode(code))

    def compute_residual(self, values: Array, latents: Array) -> Array:
        """Return the reconstruction residual: scaled `values` minus the smoothed decoding of `latents`."""
        _, series = self.scaler.transform(values)
        _, code = self.split_latents(latents)
        return np.asarray(series - self._decode_smoothed(code))

    def decode_with_residual(self, latents: Array, residual: Array) -> Array:
        """Return the windows decoded from `latents`, with `residual` added before the scaling is undone."""
        summary, code = self.split_latents(latents)
        return self.scaler.inverse_transform(summary, self._decode_smoothed(code) + residual)

    def split_latents(self, latents: Array) -> tuple[Array, Array]:
        """Split the last axis of `latents` into the summary statistics and the autoencoder's code."""
        summary_size = self.scaler.summary_size
        return latents[..., :summary_size], latents[..., summary_size:]

    def _decode_smoothed(self, code: Array) -> Array:
        # The residual already has the window's high-frequency content, and decoder noise would add to it.
        decoded = self.autoencoder.decode(code)
        return np.asarray(gaussian_filter1d(decoded, _SMOOTHING_STD_STEPS, axis=1, mode="nearest"))
