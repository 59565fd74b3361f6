"""TimeVQVAE (Lee et al. 2023): vector quantization of a low and a high STFT band, with a transformer prior.

The latent vector consists of both bands' embeddings before quantization, which are continuous and can
therefore be regressed. Decoding selects, at each token position, the code with the highest posterior
probability given the embedding and the prior.
"""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from tailsmith.generators.cts.autoencoder import TorchAutoencoder
from tailsmith.generators.training.trainer import TrainingSchedule, train_network

_FFT_SIZE = 8
_HOP_LENGTH = 2
_FREQUENCY_BIN_COUNT = _FFT_SIZE // 2 + 1
_CODEBOOK_SIZE = 128
_MASK_TOKEN = 2 * _CODEBOOK_SIZE  # the prior's vocabulary: low-band codes, high-band codes, then this
_HIDDEN_WIDTH = 48
_MAX_LOW_BAND_TOKENS = 6
_MAX_HIGH_BAND_TOKENS = 12
_LATENTS_PER_CODE_DIMENSION = 8  # converts `latent_size` to the dimension of a code
_MIN_CODE_SIZE = 4
_COMMITMENT_WEIGHT = 0.25  # β of the VQ-VAE loss
_BATCH_SIZE = 64
_TOKENIZER_LEARNING_RATE = 0.004
_PRIOR_LEARNING_RATE = 0.003
_TOKENIZER_UPDATES_PER_PRIOR_UPDATE = 3


class _BandTokenizer(nn.Module):
    """The VQ-VAE of one frequency band. Codes are normalized to unit length, which keeps all of them in use.

    A `spectrum` has shape (windows, channels, frames), and `embeddings` (windows, tokens, code size).
    """

    def __init__(self, channel_count: int, frame_count: int, max_tokens: int, code_size: int) -> None:
        super().__init__()
        frames_per_token = math.ceil(frame_count / max_tokens)
        self.frame_count = frame_count
        self.token_count = math.ceil(frame_count / frames_per_token)
        self.encoder = nn.Sequential(
            nn.ZeroPad1d((0, frames_per_token * self.token_count - frame_count)),
            nn.Conv1d(channel_count, _HIDDEN_WIDTH, frames_per_token, stride=frames_per_token),
            nn.GELU(),
            nn.Conv1d(_HIDDEN_WIDTH, _HIDDEN_WIDTH, 3, padding=1),
            nn.GELU(),
            nn.Conv1d(_HIDDEN_WIDTH, code_size, 1),
        )
        self.codebook = nn.Parameter(0.1 * torch.randn(_CODEBOOK_SIZE, code_size))
        self.decoder = nn.Sequential(
            nn.Conv1d(code_size, _HIDDEN_WIDTH, 3, padding=1),
            nn.GELU(),
            nn.Conv1d(_HIDDEN_WIDTH, _HIDDEN_WIDTH, 3, padding=1),
            nn.GELU(),
            nn.ConvTranspose1d(_HIDDEN_WIDTH, channel_count, frames_per_token, stride=frames_per_token),
        )

    def encode(self, spectrum: Tensor) -> Tensor:
        """Return the unit-length embeddings of `spectrum`."""
        return functional.normalize(self.encoder(spectrum).mT, dim=2)

    def decode(self, embeddings: Tensor) -> Tensor:
        """Return the spectrum reconstructed from `embeddings`."""
        padded_spectrum: Tensor = self.decoder(embeddings.mT)
        return padded_spectrum[:, :, : self.frame_count]

    def compute_code_distances(self, embeddings: Tensor) -> Tensor:
        """Return the squared distance from `embeddings` to each code, shape (windows, tokens, codes)."""
        squared_norms = (embeddings**2).sum(dim=2, keepdim=True)
        return squared_norms + 1 - 2 * embeddings @ functional.normalize(self.codebook).T

    def look_up_codes(self, tokens: Tensor) -> Tensor:
        """Return the unit-length codes at the indices `tokens`."""
        return functional.embedding(tokens, functional.normalize(self.codebook))

    def compute_loss(self, spectrum: Tensor, series_count: int) -> Tensor:
        """Return the VQ-VAE loss on `spectrum`, with the reconstruction error divided by `series_count`."""
        embeddings = self.encode(spectrum)
        codes = self.look_up_codes(self.compute_code_distances(embeddings.detach()).argmin(dim=2))
        decoded = self.decode(embeddings + (codes - embeddings).detach())  # straight-through estimator
        codebook_loss = functional.mse_loss(codes, embeddings.detach())
        commitment_loss = functional.mse_loss(embeddings, codes.detach())
        quantization_loss = codebook_loss + _COMMITMENT_WEIGHT * commitment_loss
        return ((decoded - spectrum) ** 2).sum(dim=1).mean() / series_count + quantization_loss


class _MaskedTokenPrior(nn.Module):
    """A bidirectional transformer that predicts masked tokens from the others."""

    def __init__(self, token_count: int) -> None:
        super().__init__()
        self.token_embedding = nn.Embedding(_MASK_TOKEN + 1, _HIDDEN_WIDTH)
        self.position_embedding = nn.Parameter(torch.randn(token_count, _HIDDEN_WIDTH))
        layers = [
            nn.TransformerEncoderLayer(
                _HIDDEN_WIDTH,
                nhead=2,
                dim_feedforward=2 * _HIDDEN_WIDTH,
                dropout=0.0,
                batch_first=True,
                norm_first=True,
            )
            for _ in range(2)
        ]
        self.transformer = nn.Sequential(
            *layers, nn.LayerNorm(_HIDDEN_WIDTH), nn.Linear(_HIDDEN_WIDTH, _CODEBOOK_SIZE)
        )

    def forward(self, tokens: Tensor, is_masked: Tensor) -> Tensor:
        """Return logits, shape (windows, tokens, codes), from the `tokens` where `is_masked` is false."""
        embedded = self.token_embedding(torch.where(is_masked, _MASK_TOKEN, tokens))
        logits: Tensor = self.transformer(embedded + self.position_embedding)
        return logits


class TimeVqVae(TorchAutoencoder):
    """An autoencoder for series of shape (windows, `window_length`, `channel_count`).

    `latent_size` sets the dimension of a code. The latent vector holds one embedding per token.
    """

    stft_window: Tensor
    is_high_band: Tensor  # (tokens,)
    quantization_std: Tensor  # (tokens, 1): root mean square distance from an embedding to its code

    def __init__(self, window_length: int, channel_count: int, latent_size: int) -> None:
        super().__init__(window_length * channel_count)
        self.window_length = window_length
        self.channel_count = channel_count
        self.code_size = max(latent_size // _LATENTS_PER_CODE_DIMENSION, _MIN_CODE_SIZE)
        frame_count = window_length // _HOP_LENGTH + 1
        # The low band is the real part of bin 0. The high band is both parts of the other bins.
        high_channel_count = 2 * (_FREQUENCY_BIN_COUNT - 1) * channel_count
        self.bands = (
            _BandTokenizer(channel_count, frame_count, _MAX_LOW_BAND_TOKENS, self.code_size),
            _BandTokenizer(high_channel_count, frame_count, _MAX_HIGH_BAND_TOKENS, self.code_size),
        )
        self.tokenizers = nn.ModuleList(self.bands)  # registers the parameters; `bands` keeps the types
        self.band_token_counts = [band.token_count for band in self.bands]
        token_count = sum(self.band_token_counts)
        self.prior = _MaskedTokenPrior(token_count)
        self.register_buffer("stft_window", torch.hann_window(_FFT_SIZE), persistent=False)
        is_high_band = torch.arange(token_count) >= self.band_token_counts[0]
        self.register_buffer("is_high_band", is_high_band, persistent=False)
        self.register_buffer("quantization_std", torch.ones(token_count, 1))

    def split_bands(self, examples: Tensor) -> tuple[Tensor, Tensor]:
        """Return the low and the high STFT band of `examples`, each (windows, band channels, frames)."""
        spectrum = torch.stft(
            examples.mT.flatten(0, 1),
            _FFT_SIZE,
            _HOP_LENGTH,
            window=self.stft_window,
            normalized=True,
            pad_mode="constant",
            return_complex=True,
        )
        shape = (len(examples), -1, spectrum.shape[2])
        high = torch.cat([spectrum[:, 1:].real, spectrum[:, 1:].imag], dim=1)
        return spectrum[:, 0].real.reshape(shape), high.reshape(shape)

    def merge_bands(self, low: Tensor, high: Tensor) -> Tensor:
        """Invert `split_bands`: return the series of the bands `low` and `high`."""
        frame_count = low.shape[2]
        low = low.reshape(-1, 1, frame_count)
        high_real, high_imaginary = high.reshape(len(low), -1, frame_count).chunk(2, dim=1)
        spectrum = torch.complex(torch.cat([low, high_real], 1), torch.cat([0 * low, high_imaginary], 1))
        series = torch.istft(
            spectrum,
            _FFT_SIZE,
            _HOP_LENGTH,
            window=self.stft_window,
            normalized=True,
            length=self.window_length,
        )
        return series.view(-1, self.channel_count, self.window_length).mT

    def compute_posterior(self, examples: Tensor) -> tuple[Tensor, Tensor]:
        """Return the flattened embeddings of `examples`, and the quantization error as their deviation."""
        spectra = self.split_bands(examples)
        embeddings = torch.cat(
            [band.encode(spectrum) for band, spectrum in zip(self.bands, spectra, strict=True)], dim=1
        )
        return embeddings.flatten(1), self.quantization_std.expand_as(embeddings).flatten(1)

    def reconstruct(self, latents: Tensor) -> Tensor:
        """Quantize and decode `latents`, refining odd and then even tokens by iterated conditional modes."""
        log_likelihood = -self._compute_code_distances(latents) / (2 * self.quantization_std**2)
        tokens = log_likelihood.argmax(dim=2)
        is_odd = torch.arange(tokens.shape[1], device=latents.device) % 2 == 1
        for is_masked in (is_odd, ~is_odd):
            log_posterior = log_likelihood + self._compute_prior_logits(tokens, is_masked)
            tokens = torch.where(is_masked, log_posterior.argmax(dim=2), tokens)
        tokens_by_band = tokens.split_with_sizes(self.band_token_counts, dim=1)
        low, high = (
            band.decode(band.look_up_codes(band_tokens))
            for band, band_tokens in zip(self.bands, tokens_by_band, strict=True)
        )
        return self.merge_bands(low, high)

    def fit(self, examples: Tensor, update_count: int) -> None:
        """Train the tokenizers on `examples` for `update_count` optimiser steps, then train the prior."""
        self._fit_tokenizers(examples, update_count)
        tokens, squared_errors = self._quantize_examples(examples)
        variance = squared_errors.mean(dim=0) / self.code_size
        self.quantization_std.copy_(variance.clamp(min=1e-6).sqrt()[:, None])
        self._fit_prior(tokens, update_count // _TOKENIZER_UPDATES_PER_PRIOR_UPDATE)

    def _fit_tokenizers(self, examples: Tensor, update_count: int) -> None:
        low_band, high_band = self.bands
        low_spectra, high_spectra = self.split_bands(examples)

        def compute_loss(indices: Tensor) -> Tensor:
            low_loss = low_band.compute_loss(low_spectra[indices], self.channel_count)
            high_loss = high_band.compute_loss(high_spectra[indices], self.channel_count)
            return low_loss + high_loss

        schedule = TrainingSchedule(update_count, _BATCH_SIZE, _TOKENIZER_LEARNING_RATE)
        train_network(self.tokenizers, compute_loss, len(examples), schedule, "Training the tokenizers")

    @torch.no_grad()
    def _quantize_examples(self, examples: Tensor) -> tuple[Tensor, Tensor]:
        """Return the nearest code indices and their squared distances, each (windows, tokens)."""
        tokens = []
        squared_errors = []
        for batch in torch.split(examples, self.inference_batch_size):
            latents, _ = self.compute_posterior(batch)
            nearest = self._compute_code_distances(latents).min(dim=2)
            tokens.append(nearest.indices)
            squared_errors.append(nearest.values)
        return torch.cat(tokens), torch.cat(squared_errors)

    def _fit_prior(self, tokens: Tensor, update_count: int) -> None:
        def compute_loss(indices: Tensor) -> Tensor:
            batch = tokens[indices]
            # MaskGIT's cosine schedule gives the masked fraction of each window.
            masked_fraction = torch.cos(torch.rand(len(batch), 1, device=batch.device) * torch.pi / 2)
            is_masked = torch.rand(batch.shape, device=batch.device) < masked_fraction
            logits = self._compute_prior_logits(batch, is_masked)
            return (functional.cross_entropy(logits.mT, batch, reduction="none") * is_masked).mean()

        schedule = TrainingSchedule(update_count, _BATCH_SIZE, _PRIOR_LEARNING_RATE)
        train_network(self.prior, compute_loss, len(tokens), schedule, "Training the token prior")

    def _compute_prior_logits(self, tokens: Tensor, is_masked: Tensor) -> Tensor:
        logits: Tensor = self.prior(tokens + _CODEBOOK_SIZE * self.is_high_band, is_masked)
        return logits

    def _compute_code_distances(self, latents: Tensor) -> Tensor:
        """Return each token's squared distance to each code of its band, shape (windows, tokens, codes)."""
        embeddings = latents.view(len(latents), -1, self.code_size)
        embeddings_by_band = embeddings.split_with_sizes(self.band_token_counts, dim=1)
        distances = [
            band.compute_code_distances(band_embeddings)
            for band, band_embeddings in zip(self.bands, embeddings_by_band, strict=True)
        ]
        return torch.cat(distances, dim=1)
