"""Applies the clustering, selection and mapping of `cts` to images: edits the stroke thickness of digits.

python examples/digits.py DIRECTORY [--picture FILE]

DIRECTORY holds the Morpho-MNIST test set of Pawlowski et al. 2020: t10k-images-idx3-ubyte.gz,
t10k-labels-idx1-ubyte.gz and t10k-morpho.csv.
"""

import argparse
import gzip
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from matplotlib.image import imsave
from skimage import metrics, transform
from skimage.morphology import medial_axis
from torch import Tensor, nn

from tailsmith.arrays import Array
from tailsmith.generators.cts.autoencoder import TorchAutoencoder, sample_posterior
from tailsmith.generators.cts.config import CtsConfig
from tailsmith.generators.cts.editor import LatentEditor
from tailsmith.generators.training.devices import use_torch_seed
from tailsmith.generators.training.tensors import to_float_tensor
from tailsmith.generators.training.trainer import TrainingSchedule, train_network

IMAGE_SIZE = 28
LATENT_SIZE = 24
RECONSTRUCTION_WEIGHT = 20  # Of the squared error, relative to the KL divergence.
TRAINING_STEPS = 2500
UPSAMPLING_FACTOR = 4  # Thickness is measured on an enlarged image, for sub-pixel precision.
TARGET_THICKNESSES = (1.5, 2.0, 2.5, 3.0, 3.5, 4.0, 4.5)  # In pixels.
HELD_OUT_COUNT = 300
PICTURE_ROW_COUNT = 6


class ImageVae(TorchAutoencoder):
    """A convolutional variational autoencoder for images of shape (28, 28) with values in [0, 1]."""

    def __init__(self) -> None:
        super().__init__(IMAGE_SIZE * IMAGE_SIZE)
        downsampling = [nn.Conv2d(1, 16, 4, 2, 1), nn.SiLU(), nn.Conv2d(16, 32, 4, 2, 1), nn.SiLU()]
        upsampling = [
            nn.SiLU(),
            nn.ConvTranspose2d(32, 16, 4, 2, 1),
            nn.SiLU(),
            nn.ConvTranspose2d(16, 1, 4, 2, 1),
        ]
        self.encoder = nn.Sequential(*downsampling, nn.Flatten(), nn.Linear(32 * 7 * 7, 2 * LATENT_SIZE))
        self.decoder = nn.Sequential(
            nn.Linear(LATENT_SIZE, 32 * 7 * 7), nn.Unflatten(1, (32, 7, 7)), *upsampling
        )

    def compute_posterior(self, examples: Tensor) -> tuple[Tensor, Tensor]:
        """Return the latent mean and standard deviation of the images `examples`."""
        mean, log_std = self.encoder(examples[:, None]).chunk(2, dim=1)
        return mean, log_std.exp()

    def reconstruct(self, latents: Tensor) -> Tensor:
        """Return the images that `latents` decode to."""
        return torch.sigmoid(self.decoder(latents)[:, 0])

    def fit(self, examples: Tensor, steps: int) -> None:
        """Train on the images `examples` for `steps` updates."""

        def compute_loss(indices: Tensor) -> Tensor:
            latents, kl_divergence = sample_posterior(*self.compute_posterior(examples[indices]))
            squared_error = (self.reconstruct(latents) - examples[indices]) ** 2
            return (RECONSTRUCTION_WEIGHT * squared_error.sum(dim=(1, 2)) + kl_divergence).mean()

        schedule = TrainingSchedule(steps, batch_size=64, learning_rate=0.004)
        train_network(self, compute_loss, len(examples), schedule, "Training the autoencoder")


def measure_thickness(image: Array) -> float:
    """Return the stroke thickness of `image` in pixels: twice the mean distance from skeleton to edge."""
    enlarged = transform.rescale(image, UPSAMPLING_FACTOR, order=3)
    skeleton, distances = medial_axis(enlarged > enlarged.max() / 2, return_distance=True, rng=0)
    return float(2 * distances[skeleton].mean() / UPSAMPLING_FACTOR)


def sweep_thickness(images: Array, conditions: Array, held_out_count: int, steps: int) -> dict[str, Array]:
    """Return the held-out images as reconstructed, under "unedited", and edited to each target thickness.

    Args:
        images: Shape (images, 28, 28).
        conditions: The thickness and digit of each image, shape (images, 2). Intensity is not a condition,
            because in this data thickness determines it.
        held_out_count: The number of images at the end that are edited, and that nothing is fitted on.
        steps: The number of training updates of the autoencoder.
    """
    training = slice(None, -held_out_count)
    held_out = slice(-held_out_count, None)
    with use_torch_seed(0):
        autoencoder = ImageVae()
        autoencoder.fit(to_float_tensor(images[training]), steps)
    latents, _ = autoencoder.encode(images)

    level_counts = np.array([0, 10])  # 0 marks a numeric condition; only those are standardized.
    mean = np.where(level_counts, 0, conditions[training].mean(axis=0))
    std = np.where(level_counts, 1, conditions[training].std(axis=0))
    points = (conditions - mean) / std
    editor = LatentEditor.fit(points[training], level_counts, latents[training], CtsConfig())

    results = {"unedited": autoencoder.decode(latents[held_out])}
    for thickness in TARGET_THICKNESSES:
        targets = points[held_out].copy()
        targets[:, 0] = (thickness - mean[0]) / std[0]
        results[str(thickness)] = autoencoder.decode(
            editor.edit(latents[held_out], points[held_out], targets)
        )
    return results


def score_edits(originals: Array, edits: Array) -> dict[str, float]:
    """Return thickness statistics of the images `edits`, and their mean PSNR and SSIM against `originals`."""
    pairs = list(zip(originals, edits, strict=True))
    original_thicknesses = np.array([measure_thickness(image) for image in originals])
    edited_thicknesses = np.array([measure_thickness(image) for image in edits])
    return {
        "thickness": edited_thicknesses.mean(),
        "deviation": edited_thicknesses.std(),
        "change": (edited_thicknesses - original_thicknesses).mean(),
        "PSNR": np.mean([metrics.peak_signal_noise_ratio(*pair, data_range=1) for pair in pairs]),
        "SSIM": np.mean([metrics.structural_similarity(*pair, data_range=1) for pair in pairs]),
    }


def read_dataset(directory: Path) -> tuple[Array, Array]:
    """Return the images in `directory`, scaled to [0, 1], and their thickness and digit."""

    def read_idx_file(name: str, header_size: int) -> Array:
        return np.frombuffer(gzip.decompress((directory / name).read_bytes()), np.uint8, offset=header_size)

    pixels = read_idx_file("t10k-images-idx3-ubyte.gz", 16)
    digits = read_idx_file("t10k-labels-idx1-ubyte.gz", 8)
    labels = pd.read_csv(directory / "t10k-morpho.csv").assign(digit=digits)
    return pixels.reshape(-1, IMAGE_SIZE, IMAGE_SIZE) / 255, labels[["thickness", "digit"]].to_numpy()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("directory", type=Path)
    parser.add_argument("--picture", help="save some originals, each beside its edits, to this image file")
    options = parser.parse_args()
    try:
        images, conditions = read_dataset(options.directory)
    except OSError as error:
        parser.error(str(error))

    originals = images[-HELD_OUT_COUNT:]
    results = sweep_thickness(images, conditions, HELD_OUT_COUNT, TRAINING_STEPS)
    measured_thicknesses = [measure_thickness(image) for image in originals]
    mean_error = np.abs(measured_thicknesses - conditions[-HELD_OUT_COUNT:, 0]).mean()
    print(f"On the originals, measured thickness is {mean_error:.2f} pixels from the labels on average")
    table = pd.DataFrame({name: score_edits(originals, edits) for name, edits in results.items()})
    print(table.T.to_string(float_format="{:.2f}".format))
    if options.picture:
        columns = [originals, *(results[str(thickness)] for thickness in TARGET_THICKNESSES)]
        picture = np.hstack([column[:PICTURE_ROW_COUNT].reshape(-1, IMAGE_SIZE) for column in columns])
        imsave(options.picture, picture, cmap="gray_r")


if __name__ == "__main__":
    main()
