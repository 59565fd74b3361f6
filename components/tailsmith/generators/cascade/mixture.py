"""The distribution of one value: a mixture of discretized logistic components and point masses."""

from dataclasses import dataclass, replace
from enum import IntEnum

import torch
from torch import Tensor
from torch.nn import functional

# The first component may exceed the channel's floor and ceiling. The others are censored at them. In a
# channel with a peak, the last one is located there.
LOGISTIC_COUNT = 3
POINT_MASS_COUNT = 4  # see `PointMasses.compute_locations`
COMPONENT_COUNT = LOGISTIC_COUNT + POINT_MASS_COUNT
_REPEAT_COMPONENT = LOGISTIC_COUNT  # the next one repeats a value too, if that has just been repeated
_LARGE = 1e4  # stands for infinity, as a distance or a negative log-probability
_MIN_RELATIVE_LOG_TERM = -40
_MIN_PROBABILITY = 1e-5  # of either tail in sampling; keeps a change finite


class Region(IntEnum):
    """Where a value lies relative to its channel's floor and ceiling."""

    INSIDE = 0
    ON_FLOOR = 1
    ON_CEILING = 2
    OUTSIDE = 3


@dataclass(frozen=True, eq=False)
class StepMixture:
    """Mixtures over the change from the previous value. Attributes have shape (channels, components, values).

    Attributes:
        logits: The unnormalized log-weights of the logistic components, then of the point masses.
        location: Of each logistic component.
        log_scale: Of each logistic component.
        tail_coefficient: The κ > 0 of each logistic component, shape (channels, components, 1). At z scales
            from the location, the distribution function is σ(z + κz³), so a larger κ gives lighter tails.
    """

    logits: Tensor
    location: Tensor
    log_scale: Tensor
    tail_coefficient: Tensor

    def compute_log_likelihood(
        self, change: Tensor, bin_extents: Tensor, point_mass_hits: Tensor, regions: Tensor
    ) -> Tensor:
        """Return the log-probability of each observed value's quantization bin, shape (channels, values).

        Args:
            change: The observed change, shape (channels, values).
            bin_extents: How far its bin extends below and above it, shape (channels, 2, values).
            point_mass_hits: 1 where the value equals a point mass, shape (channels, point masses, values).
            regions: The value's `Region`, shape (channels, values).
        """
        regions = regions[:, None]
        bin_extents = bin_extents.clamp(max=_LARGE)
        is_censored = torch.arange(LOGISTIC_COUNT, device=change.device)[:, None] > 0
        below = torch.where(is_censored & (regions == Region.ON_FLOOR), _LARGE, bin_extents[:, :1])
        above = torch.where(is_censored & (regions == Region.ON_CEILING), _LARGE, bin_extents[:, 1:])
        inverse_scale = (-self.log_scale).exp()
        offset = change[:, None] - self.location
        lower = ((offset - below) * inverse_scale).clamp(-_LARGE, _LARGE)
        upper = ((offset + above) * inverse_scale).clamp(-_LARGE, _LARGE)
        lower_slope = self.tail_coefficient * lower * lower + 1
        upper_slope = self.tail_coefficient * upper * upper + 1
        bin_slope = torch.addcmul(lower_slope + upper_slope - 1, self.tail_coefficient * lower, upper)
        bin_width = ((below + above) * inverse_scale).clamp(1e-20, 20) * bin_slope
        # σ(b) − σ(a) = σ(b) σ(−a) (1 − exp(a − b)), which stays precise in narrow bins and far tails.
        logistic_terms = (
            functional.logsigmoid(upper * upper_slope)
            + functional.logsigmoid(-lower * lower_slope)
            + (-torch.expm1(-bin_width.clamp(max=20))).log()
        )
        logistic_terms = logistic_terms - _LARGE * (is_censored & (regions == Region.OUTSIDE))
        point_mass_terms = (point_mass_hits - 1) * _LARGE
        weighted_terms = torch.cat([logistic_terms, point_mass_terms], dim=1) + self.logits
        return _logsumexp(weighted_terms) - _logsumexp(self.logits)

    def impose_repeats(self, is_repeat: Tensor, has_previous: Tensor) -> "StepMixture":
        """Return the mixture that repeats the previous value exactly where `is_repeat`, shape (values,).

        It is unchanged where `has_previous`, which broadcasts to that shape, is False.
        """
        logits = self.logits.clone()
        logits[:, _REPEAT_COMPONENT] = torch.where(is_repeat, _LARGE, -_LARGE)
        logits[:, _REPEAT_COMPONENT + 1] = -_LARGE
        return replace(self, logits=torch.where(has_previous, logits, self.logits))

    def sample(self, uniform: Tensor, z_scores: Tensor) -> tuple[Tensor, Tensor]:
        """Return a component and a change for each value of a single channel, by inverse transform sampling.

        `uniform`, shape (values,), selects the component. `z_scores`, shape (logistic components, values),
        are from `compute_logistic_quantiles`. For a point mass, the change is the last logistic's.
        """
        cumulative_weights = (self.logits[0] - self.logits[0].amax(0)).exp().cumsum(0)
        component = (cumulative_weights[:-1] < uniform * cumulative_weights[-1]).sum(0)
        changes = torch.addcmul(self.location[0], self.log_scale[0].exp(), z_scores)
        return component, changes.gather(0, component.clamp(max=LOGISTIC_COUNT - 1)[None])[0]


def compute_logistic_quantiles(tail_coefficient: Tensor, probability: Tensor) -> Tensor:
    """Return the z at which each logistic component's distribution function equals `probability`.

    `tail_coefficient` is as in `StepMixture`, and `probability` has shape (channels, 1, values).
    """
    probability = probability.clamp(_MIN_PROBABILITY, 1 - _MIN_PROBABILITY)
    # The real root of z + κz³ = y is 2 sinh(arsinh(3ry / 2) / 3) / r, where r = √(3κ).
    root = (3 * tail_coefficient).sqrt()
    return 2 / root * ((1.5 * root * (probability / (1 - probability)).log()).asinh() / 3).sinh()


def _logsumexp(terms: Tensor) -> Tensor:
    """Return log Σ exp(`terms`) over axis 1. Tiny terms are clamped, as CPUs are slow on denormals."""
    largest = terms.detach().amax(1, keepdim=True)
    return (terms - largest).clamp(min=_MIN_RELATIVE_LOG_TERM).exp().sum(1).log() + largest[:, 0]
