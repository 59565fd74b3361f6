"""Applying the corrections of single windows to series, without opening a gap between windows."""

import numpy as np

from tailsmith.arrays import Array
from tailsmith.generators.calibration.repeats import restore_repeats
from tailsmith.windows import Channel

_TAPER_FRACTION = 0.5  # of a window; the steps on either side of a boundary that share a correction's jump
_MAX_LEVEL_CHANGE = 0.25  # of a correction from one window to the next, in typical window stds


def join_corrections(original: Array, corrected: Array, is_linked: Array, channel: Channel) -> Array:
    """Return `corrected`, tapered so that the change across each window boundary is that of `original`.

    Args:
        original: One channel's consecutive windows, shape (windows, steps).
        corrected: The same windows, each corrected alone.
        is_linked: Whether each window continues the one before it, shape (windows,).
        channel: Gives the log transform and the bounds.
    """
    transformed_original = channel.log_transform(original)
    corrections = _damp_level_changes(
        channel.log_transform(corrected) - transformed_original, transformed_original, is_linked
    )
    transformed = transformed_original + corrections
    jumps = np.where(is_linked[1:], corrections[1:, 0] - corrections[:-1, -1], 0)[:, None]
    # The window with the larger amplitude takes the larger share, so that a quiet one stays quiet.
    amplitudes = transformed_original.std(axis=1, keepdims=True) + 1e-300
    later_shares = amplitudes[1:] / (amplitudes[1:] + amplitudes[:-1])
    window_length = original.shape[1]
    taper = np.maximum(1 - np.arange(window_length) / (_TAPER_FRACTION * window_length), 0)
    offsets = np.zeros(original.shape)
    offsets[1:] -= later_shares * jumps * taper
    offsets[:-1] += (1 - later_shares) * jumps * taper[::-1]
    joined = restore_repeats(corrected, channel.inverse_log_transform(transformed + offsets))
    # A reading at a bound, such as no rain, stays there.
    return np.where((corrected <= channel.low) | (corrected >= channel.high), corrected, joined)


def _damp_level_changes(corrections: Array, original: Array, is_linked: Array) -> Array:
    """Return `corrections` with their means moved toward their series' mean, if they differ much.

    In a slow channel, a taper between different levels would exceed the amplitude of the windows `original`.
    """
    levels = corrections.mean(axis=1, keepdims=True)
    changes = np.abs(np.diff(levels[:, 0]))[is_linked[1:]]
    max_change = _MAX_LEVEL_CHANGE * np.median(original.std(axis=1))
    if not len(changes) or changes.mean() <= max_change:
        return corrections
    series_indices = np.cumsum(np.r_[0, ~is_linked[1:]])
    series_levels = np.bincount(series_indices, levels[:, 0]) / np.bincount(series_indices)
    deviations = levels - series_levels[series_indices, None]
    return np.asarray(corrections - (1 - max_change / changes.mean()) * deviations)
