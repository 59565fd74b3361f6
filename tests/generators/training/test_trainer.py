"""The training loop. What a GPU requires of it is tested without one as far as possible."""

from unittest.mock import MagicMock

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from tailsmith.errors import TailsmithError
from tailsmith.generators.cascade import decoder_training, summary_model
from tailsmith.generators.cascade.generator import CascadeGenerator
from tailsmith.generators.padts import denoiser
from tailsmith.generators.padts.generator import PadtsGenerator
from tailsmith.generators.settings import Settings
from tailsmith.generators.training.devices import use_torch_seed
from tailsmith.generators.training.trainer import TrainingSchedule, _capture_cuda_graph, train_network

requires_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")

EXPECTED_WEIGHTS = torch.column_stack([torch.eye(3, 4), torch.ones(3)])


def train_linear_layer(max_chunk_size, device="cpu", is_static_graph=False, synchronizes=False):
    """Return the weight and bias after training on a device that holds only `max_chunk_size` examples."""
    with use_torch_seed(0):
        layer = torch.nn.Linear(4, 3).to(device)
        inputs = torch.randn(100, 4).to(device)

        def compute_loss(indices):
            if len(indices) > max_chunk_size:
                raise torch.OutOfMemoryError
            if synchronizes:  # copying to the host is not allowed during a graph capture
                indices.sum().item()
            return (layer(inputs[indices]) - inputs[indices, :3] - 1).square().mean()

        schedule = TrainingSchedule(300, batch_size=30, learning_rate=0.05, is_static_graph=is_static_graph)
        train_network(layer, compute_loss, len(inputs), schedule, "test", muon_modules=[layer])
    return torch.column_stack(list(layer.parameters())).detach().cpu()


def assert_converged(weights):
    torch.testing.assert_close(weights, EXPECTED_WEIGHTS, atol=0.02, rtol=0)


def test_training_converges_when_batch_exceeds_memory():
    assert_converged(train_linear_layer(max_chunk_size=5))


def test_training_fails_when_one_example_exceeds_memory():
    with pytest.raises(TailsmithError, match="out of memory at a batch size of 1"):
        train_linear_layer(max_chunk_size=0)


def test_graph_capture_returns_none_and_restores_the_generator_when_it_fails(monkeypatch, caplog):
    """`torch.cuda` is a mock here; a test below repeats this on a real GPU."""
    cuda = MagicMock()
    cuda.graph.side_effect = RuntimeError("operation not permitted when stream is capturing\nsecond line")
    monkeypatch.setattr(torch, "cuda", cuda)
    assert _capture_cuda_graph(lambda chunk_size: None, torch.device("cuda"), 8) is None
    generator = cuda.default_generators[0]
    generator.graphsafe_set_state.assert_called_once_with(generator.clone_state.return_value)
    assert caplog.messages == [
        "Training without a CUDA graph: operation not permitted when stream is capturing"
    ]


def test_muon_updates_only_matrices_of_muon_modules():
    """Weight decay applies only to Muon's parameters, so with zero gradients no others change."""
    network = torch.nn.ModuleDict({"blocks": torch.nn.Linear(2, 2), "hidden": torch.nn.Linear(2, 2)})
    initial = {name: parameter.clone() for name, parameter in network.named_parameters()}

    def compute_loss(indices):
        return 0 * sum(parameter.sum() for parameter in network.parameters())

    schedule = TrainingSchedule(2, batch_size=1, learning_rate=0.1, weight_decay=0.5)
    train_network(network, compute_loss, 1, schedule, "test", muon_modules=[network["hidden"]])
    changed = [name for name, parameter in network.named_parameters() if not parameter.equal(initial[name])]
    assert changed == ["hidden.weight"]


@requires_cuda
def test_training_converges_with_cuda_graph():
    assert_converged(train_linear_layer(max_chunk_size=5, device="cuda", is_static_graph=True))


@requires_cuda
def test_training_continues_without_graph_when_capture_fails(caplog):
    assert_converged(
        train_linear_layer(max_chunk_size=30, device="cuda", is_static_graph=True, synchronizes=True)
    )
    assert caplog.text.count("without a CUDA graph") == 1
    assert_converged(train_linear_layer(max_chunk_size=30, device="cuda", is_static_graph=True))
    assert caplog.text.count("without a CUDA graph") == 1


class ForbidHostTensors(TorchDispatchMode):
    """Fails on any operation that involves a non-scalar tensor outside the meta device."""

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        result = operation(*args, **(kwargs or {}))
        tensors = [leaf for leaf in tree_leaves((args, kwargs, result)) if isinstance(leaf, torch.Tensor)]
        assert all(tensor.is_meta or not tensor.ndim for tensor in tensors), f"{operation} uses a host tensor"
        return result


class StopTraining(Exception):
    """Ends a fit after the step under test."""


@pytest.mark.parametrize(
    ("module", "generator_class"),
    [(summary_model, CascadeGenerator), (decoder_training, CascadeGenerator), (denoiser, PadtsGenerator)],
    ids=["summary_model", "decoder", "denoiser"],
)
def test_loss_and_gradient_never_synchronize_with_host(air, monkeypatch, module, generator_class):
    """The meta device holds no values, so any operation that waits for one raises."""

    def run_one_step(network, compute_loss, example_count, schedule, label, muon_modules):
        with ForbidHostTensors():
            compute_loss(torch.randint(example_count, (schedule.batch_size,), device="meta")).backward()
        assert all(parameter.grad.is_meta for parameter in network.parameters())
        raise StopTraining

    monkeypatch.setattr(summary_model, "train_network", lambda *arguments, **keywords: None)
    monkeypatch.setattr(module, "train_network", run_one_step)
    monkeypatch.setattr(module, "select_device", lambda: torch.device("meta"))
    with pytest.raises(StopTraining):
        generator_class.fit(air.training, Settings(effort="quick"))
