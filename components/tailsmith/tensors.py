"""A version's windows as a torch Dataset."""

import torch
from torch import Tensor
from torch.utils.data import Dataset

from tailsmith.store.reading import WindowArrays


class WindowDataset(Dataset[dict[str, Tensor]]):
    """A Dataset whose items are windows.

    An item maps `values` to a float32 tensor of shape (steps, channels), `labels` to an int64 tensor of shape
    (steps, labels), `conditions` to a float32 tensor of shape (conditions,), and `window_id`, `is_synthetic`,
    `is_control` and `weight` to scalars.

    Attributes:
        channels: The name of each channel of `values`.
        label_names: The name of each column of `labels`.
        condition_names: The name of each entry of `conditions`.
        levels: The levels of each label, whose values are indices into them.
        tensors: Each key of an item, for all windows at once.
    """

    def __init__(self, arrays: WindowArrays) -> None:
        self.channels = arrays.channels
        self.label_names = arrays.label_names
        self.condition_names = arrays.condition_names
        self.levels = arrays.levels
        self.tensors = {
            "values": torch.as_tensor(arrays.values, dtype=torch.float32),
            "labels": torch.as_tensor(arrays.labels),
            "conditions": torch.as_tensor(arrays.conditions, dtype=torch.float32),
            "window_id": torch.as_tensor(arrays.window_id),
            "is_synthetic": torch.as_tensor(arrays.is_synthetic),
            "is_control": torch.as_tensor(arrays.is_control),
            "weight": torch.as_tensor(arrays.weight),
        }

    def __len__(self) -> int:
        return len(self.tensors["values"])

    def __getitem__(self, index: int) -> dict[str, Tensor]:
        return {name: tensor[index] for name, tensor in self.tensors.items()}
