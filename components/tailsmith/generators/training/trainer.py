"""The training loop that all generators use."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor, nn

from tailsmith.errors import TailsmithError
from tailsmith.generators.progress import track_progress
from tailsmith.generators.training.checkpoints import Checkpoint
from tailsmith.generators.training.memory import run_with_size_backoff
from tailsmith.generators.training.optimizers import FusedAdamW, Muon

_log = logging.getLogger(__name__)

_WARMUP_FRACTION = 0.02
_DECAY_FRACTION = 0.7
_MAX_GRADIENT_NORM = 1.0
_DEFAULT_ADAMW_BETAS = (0.9, 0.999)
_TUNED_ADAMW_BETAS = (0.9, 0.99)
_GRAPH_WARMUP_UPDATES = 3


@dataclass(frozen=True)
class TrainingSchedule:
    """The hyperparameters of one training loop.

    Attributes:
        steps: The number of optimizer steps.
        batch_size: The number of examples in a step.
        learning_rate: The peak learning rate.
        weight_decay: Applies to Muon's matrices; with `is_adamw_only`, to all parameters.
        is_static_graph: The loss runs the same operations at every step, so a CUDA graph may replay them.
        is_adamw_only: Use AdamW at its default betas, with no Muon, warm-up or gradient clipping.
    """

    steps: int
    batch_size: int
    learning_rate: float
    weight_decay: float = 0.0
    is_static_graph: bool = False
    is_adamw_only: bool = False

    def get_learning_rate(self, step: int) -> float:
        """Return the learning rate at `step`: linear warm-up, a constant phase, and linear decay to 0.

        With `is_adamw_only`, the decay spans all steps.
        """
        remaining_fraction = 1 - step / self.steps
        if self.is_adamw_only:
            return self.learning_rate * remaining_fraction
        warmup_factor = (step + 1) / (_WARMUP_FRACTION * self.steps + 1)
        return self.learning_rate * min(warmup_factor, 1, remaining_fraction / _DECAY_FRACTION)


def train_network(
    network: nn.Module,
    compute_loss: Callable[[Tensor], Tensor],
    example_count: int,
    schedule: TrainingSchedule,
    label: str,
    muon_modules: Sequence[nn.Module] = (),
) -> None:
    """Train `network` in place on random batches, and leave it in evaluation mode.

    Inside the loop, only saving a checkpoint synchronizes with the device. A batch that does not fit in
    memory is split into chunks, whose gradients accumulate.

    Args:
        network: The module to train, on its device.
        compute_loss: Returns the mean loss of the examples at the given indices.
        example_count: Indices are drawn with replacement from `range(example_count)`.
        schedule: The hyperparameters.
        label: The name of the progress bar and of the checkpoint; unique within one fit.
        muon_modules: The submodules whose weight matrices Muon updates. AdamW updates all other parameters.

    Raises:
        TailsmithError: A parameter is not finite after training, or one example does not fit in memory.
    """
    muon_matrices, adamw_parameters = _partition_parameters(
        network, () if schedule.is_adamw_only else muon_modules
    )
    device = adamw_parameters[0].device
    uses_cuda_graph = schedule.is_static_graph and device.type == "cuda"
    learning_rate = torch.zeros((), device=device)  # a tensor, so that a captured graph sees it change
    muon = Muon(muon_matrices)
    adamw = FusedAdamW(
        adamw_parameters,
        betas=_DEFAULT_ADAMW_BETAS if schedule.is_adamw_only else _TUNED_ADAMW_BETAS,
        weight_decay=schedule.weight_decay if schedule.is_adamw_only else 0.0,
        is_capturable=uses_cuda_graph,
    )
    state = [*network.state_dict().values(), *muon.momenta, *adamw.state_tensors]
    checkpoint = Checkpoint(label, repr((schedule, example_count)), state)

    def update_weights(chunk_size: int) -> None:
        network.zero_grad()
        batch_indices = torch.randint(example_count, (schedule.batch_size,), device=device)
        for indices in torch.split(batch_indices, chunk_size):
            torch.autograd.backward(compute_loss(indices) * (len(indices) / schedule.batch_size))
        if not schedule.is_adamw_only:
            nn.utils.clip_grad_norm_(network.parameters(), _MAX_GRADIENT_NORM, foreach=True)
        adamw.step(learning_rate)
        muon.step(learning_rate, schedule.weight_decay)

    network.train()
    chunk_size = schedule.batch_size
    graph = None
    if uses_cuda_graph:
        graph, chunk_size = run_with_size_backoff(
            partial(_capture_cuda_graph, update_weights, device), chunk_size
        )
    steps = checkpoint.iter_remaining_steps(schedule.steps)
    for step in track_progress(steps, schedule.steps, label, "step"):
        learning_rate.fill_(schedule.get_learning_rate(step))
        if graph:
            graph.replay()
        else:
            _, chunk_size = run_with_size_backoff(update_weights, chunk_size)
    network.eval()
    if not all(parameter.isfinite().all() for parameter in network.parameters()):
        raise TailsmithError(f"{label}: training diverged")


def _partition_parameters(
    network: nn.Module, muon_modules: Sequence[nn.Module]
) -> tuple[list[nn.Parameter], list[nn.Parameter]]:
    """Return the two-dimensional parameters of `muon_modules`, and all other parameters of `network`."""
    matrices = [
        parameter for module in muon_modules for parameter in module.parameters() if parameter.ndim == 2
    ]
    matrix_ids = {id(matrix) for matrix in matrices}
    return matrices, [parameter for parameter in network.parameters() if id(parameter) not in matrix_ids]


def _capture_cuda_graph(
    update_weights: Callable[[int], None], device: torch.device, chunk_size: int
) -> torch.cuda.CUDAGraph | None:
    """Return a CUDA graph of `update_weights(chunk_size)` on `device`, or None if the capture fails.

    An update is hundreds of tiny kernels, which a graph launches in one call. The warm-up updates that
    capturing needs move no weight, because the learning rate is still 0.
    """
    main_stream = torch.cuda.current_stream(device)
    capture_stream = torch.cuda.Stream(device)  # type: ignore[no-untyped-call]
    capture_stream.wait_stream(main_stream)
    with torch.cuda.device(device), torch.cuda.stream(capture_stream):
        for _ in range(_GRAPH_WARMUP_UPDATES):
            update_weights(chunk_size)
        main_stream.wait_stream(capture_stream)
        generator = torch.cuda.default_generators[torch.cuda.current_device()]
        random_state = generator.clone_state()
        try:
            graph = torch.cuda.CUDAGraph()
            with torch.cuda.graph(graph, stream=capture_stream, capture_error_mode="thread_local"):
                update_weights(chunk_size)
        except torch.OutOfMemoryError:
            raise
        except RuntimeError as error:
            # A failed capture leaves the generator in capture mode, in which every later draw raises.
            generator.graphsafe_set_state(random_state)
            _log.warning("Training without a CUDA graph: %s", str(error).partition("\n")[0])
            return None
    return graph
