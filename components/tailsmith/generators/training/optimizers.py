"""The two optimizers of the training loop. Both keep all their state in tensors created up front."""

import torch
from torch import Tensor, nn
from torch.optim.adamw import adamw

from tailsmith.generators.training.devices import use_mixed_precision

_MUON_MOMENTUM = 0.95
_MUON_GRADIENT_WEIGHT = 0.05  # 1 − momentum
_NEWTON_SCHULZ_STEPS = 5
_NEWTON_SCHULZ_COEFFICIENTS = (3.4445, -4.775, 2.0315)
# Muon's updates are scaled to this root mean square, AdamW's typical one, so one learning rate serves both.
_MUON_UPDATE_RMS = 0.2


class FusedAdamW:
    """Fused AdamW, through torch's functional interface.

    `torch.optim.AdamW.step` queries the current CUDA stream, which initialises CUDA even when all parameters
    are on the CPU. It also creates its state at the first step, too late for a checkpoint to fill it.
    """

    def __init__(
        self,
        parameters: list[nn.Parameter],
        betas: tuple[float, float],
        weight_decay: float,
        is_capturable: bool,
    ) -> None:
        self.betas = betas
        self.weight_decay = weight_decay
        self.is_capturable = is_capturable
        # For each parameter: the step count, the first moment and the second moment.
        self.states = {
            parameter: (parameter.new_zeros(()), torch.zeros_like(parameter), torch.zeros_like(parameter))
            for parameter in parameters
        }

    @property
    def state_tensors(self) -> list[Tensor]:
        """The tensors that a checkpoint must save."""
        return [tensor for state in self.states.values() for tensor in state]

    @torch.no_grad()
    def step(self, learning_rate: Tensor) -> None:
        """Update each parameter that has a gradient, at the scalar `learning_rate`."""
        active = [
            (parameter, parameter.grad, *state)
            for parameter, state in self.states.items()
            if parameter.grad is not None
        ]
        parameters, gradients, step_counts, first_moments, second_moments = map(
            list, zip(*active, strict=True)
        )
        adamw(
            parameters,
            gradients,
            first_moments,
            second_moments,
            max_exp_avg_sqs=[],
            state_steps=step_counts,
            capturable=self.is_capturable,
            fused=True,
            amsgrad=False,
            beta1=self.betas[0],
            beta2=self.betas[1],
            lr=learning_rate,
            weight_decay=self.weight_decay,
            eps=1e-8,
            maximize=False,
        )


class Muon:
    """Muon: Nesterov momentum, orthogonalized by Newton–Schulz iteration, for the weight `matrices`.

    Unlike torch's, it processes all matrices of one shape as one batch, and uses bfloat16 only where it is
    native. On small networks those two account for most of the optimizer's time.
    """

    def __init__(self, matrices: list[nn.Parameter]) -> None:
        shapes = dict.fromkeys(matrix.shape for matrix in matrices)
        self.groups = [[matrix for matrix in matrices if matrix.shape == shape] for shape in shapes]
        self.momenta = [torch.zeros_like(torch.stack(list(group))).detach() for group in self.groups]

    @torch.no_grad()
    def step(self, learning_rate: Tensor, weight_decay: float) -> None:
        """Update every matrix at the scalar `learning_rate`, with decoupled `weight_decay`."""
        for group, momentum in zip(self.groups, self.momenta, strict=True):
            gradients = torch.stack([matrix.grad for matrix in group if matrix.grad is not None])
            momentum.lerp_(gradients, _MUON_GRADIENT_WEIGHT)
            updates = _orthogonalize_matrices(gradients.lerp_(momentum, _MUON_MOMENTUM))
            scale = _MUON_UPDATE_RMS * max(updates.shape[1:]) ** 0.5
            for matrix, update in zip(group, updates, strict=True):
                matrix.mul_(1 - learning_rate * weight_decay).addcmul_(update, learning_rate, value=-scale)


def _orthogonalize_matrices(matrices: Tensor) -> Tensor:
    """Return `matrices` (batch, rows, columns) with their singular values moved close to 1.

    Each Newton–Schulz step is X ← aX + (bG + cG²)X, where G = XXᵀ.
    """
    a, b, c = _NEWTON_SCHULZ_COEFFICIENTS
    is_tall = matrices.shape[1] > matrices.shape[2]
    x = matrices.mT if is_tall else matrices  # the wide orientation has the smaller G
    x = x / (x.norm(dim=(1, 2), keepdim=True) + 1e-12)
    with use_mixed_precision(x.device):
        for _ in range(_NEWTON_SCHULZ_STEPS):
            gram = torch.bmm(x, x.mT)
            polynomial = torch.baddbmm(gram, gram, gram, beta=b, alpha=c)
            x = torch.baddbmm(x, polynomial, x, beta=a)
    return x.mT if is_tall else x
