"""The record of what a model was trained on. It decides retraining, and prevents held-out leakage."""

import hashlib
import json
from dataclasses import dataclass
from datetime import UTC, datetime

import numpy as np
from safetensors import numpy as safetensors

from tailsmith.arrays import Array
from tailsmith.store import Store
from tailsmith.windows import Request, Windows

_RECORD_FILE = "provenance.json"
_ARRAYS_FILE = "provenance.safetensors"


@dataclass(frozen=True, eq=False)
class Provenance:
    """The state of the source when a model was trained."""

    windows_digest: str
    trained_at: datetime
    window_hashes: Array  # (windows,): of each non-overlapping window's values
    is_training: Array  # (windows,): which of those were in the training split
    training_starts: Array  # the distinct start times of all training windows, even overlapping or partial

    @classmethod
    def from_windows(cls, windows: Windows) -> "Provenance":
        """Return the provenance of a model that has just been trained on `windows`."""
        is_disjoint = ~windows.is_overlapping
        is_training = ~windows.held_out
        training_starts = windows.start[is_training]
        if windows.partial:
            training_starts = np.concatenate([training_starts, windows.partial.start])
        return cls(
            windows_digest=windows.digest,
            trained_at=datetime.now(UTC),
            window_hashes=_hash_windows(windows.values)[is_disjoint],
            is_training=is_training[is_disjoint],
            training_starts=np.unique(training_starts),
        )

    @classmethod
    def from_store(cls, store: Store, model_directory: str) -> "Provenance | None":
        """Read the provenance in `model_directory` of `store`. Models of early releases have none."""
        files = store.read_bundle(model_directory, _RECORD_FILE, _ARRAYS_FILE)
        if not files:
            return None
        record = json.loads(files[_RECORD_FILE])
        arrays = safetensors.load(files[_ARRAYS_FILE])
        return cls(
            windows_digest=record["digest"],
            trained_at=datetime.fromisoformat(record["trained"]),
            window_hashes=arrays["marks"],
            is_training=arrays["learnt"],
            training_starts=arrays["starts"],
        )

    def to_files(self) -> dict[str, bytes]:
        """Return the files to store beside the model's, by name."""
        record = {"digest": self.windows_digest, "trained": self.trained_at.isoformat()}
        arrays = {"marks": self.window_hashes, "learnt": self.is_training, "starts": self.training_starts}
        return {_RECORD_FILE: json.dumps(record).encode(), _ARRAYS_FILE: safetensors.save(arrays)}

    def compute_changed_fraction(self, windows: Windows) -> float:
        """Return the larger of two fractions: `windows` that are new, and recorded windows that are gone."""
        current_hashes = _hash_windows(windows.values)[~windows.is_overlapping]
        added_fraction = 1 - np.isin(current_hashes, self.window_hashes).mean()
        removed_fraction = 1 - np.isin(self.window_hashes, current_hashes).mean()
        return float(max(added_fraction, removed_fraction))


def find_unseen_held_out(store: Store, model_directory: str, windows: Windows, request: Request) -> Array:
    """Return a mask, shape (windows,), of the held-out windows that did not influence the generated data.

    A held-out window leaks if an older model was trained on it before the source was split again, if an edit
    or a continued series starts from it, or if it overlaps in time with such a window.

    Args:
        store: The store that holds the model.
        model_directory: The directory of the model that generated the data.
        windows: The source's current windows.
        request: What was generated.
    """
    clock = windows.schema.clock
    is_leaked = np.zeros(len(windows), dtype=bool)
    leaked_starts = [np.empty(0, dtype=np.int64)]

    provenance = Provenance.from_store(store, model_directory)
    if provenance and provenance.windows_digest != windows.digest:
        training_hashes = provenance.window_hashes[provenance.is_training]
        is_leaked |= np.isin(_hash_windows(windows.values), training_hashes)
        leaked_starts.append(provenance.training_starts)
    if request.edit:
        is_leaked |= np.isin(_hash_windows(windows.values), _hash_windows(request.edit.original_values))
        leaked_starts.append(request.edit.start)
    series = request.series
    if series and series.history is not None and series.start is not None:
        is_leaked |= np.isin(windows.start, series.start - series.window_length * clock.step)
        leaked_starts.append(windows.start[is_leaked])

    window_length = windows.schema.window_length
    if clock.is_temporal:
        # Overlap counts across entities, because they share causes such as the weather.
        is_leaked |= _find_overlaps(windows.start, np.concatenate(leaked_starts), window_length * clock.step)
    else:
        # Without timestamps, only the order of the source's rows says what overlaps.
        is_leaked |= _find_overlaps(windows.position, windows.position[is_leaked], window_length)
    return np.asarray(windows.held_out & ~is_leaked)


def _find_overlaps(starts: Array, other_starts: Array, duration: int) -> Array:
    """Return a mask of the `starts` that lie less than `duration` from any of `other_starts`."""
    sorted_starts = np.unique(other_starts)
    first_index = np.searchsorted(sorted_starts, starts - duration, side="right")
    end_index = np.searchsorted(sorted_starts, starts + duration)
    return np.asarray(end_index > first_index)


def _hash_windows(values: Array) -> Array:
    """Return a 64-bit hash of each window in `values`, shape (windows, steps, channels)."""
    digests = (hashlib.blake2b(window.tobytes(), digest_size=8).digest() for window in values)
    return np.frombuffer(b"".join(digests), dtype=np.int64)
