"""The options of `padts`."""

import pytest

from tailsmith.errors import InputError
from tailsmith.generators.padts.config import PadtsConfig

ENERGY_SHAPE = (19_712, 24, 28)  # windows, steps, channels


@pytest.mark.parametrize("is_gpu", [False, True])
def test_paper_preset_keeps_table_8_sizes_on_any_device(is_gpu):
    config = PadtsConfig.from_mapping({"recipe": "paper-energy"}).resolve_sizes(
        *ENERGY_SHAPE, "quick", is_gpu
    )
    assert config.width == 256
    assert config.diffusion_steps == 500
    assert config.batch_size == 64
    assert config.update_count == 100_000


def test_default_sizes_at_least_double_on_gpu():
    cpu = PadtsConfig().resolve_sizes(*ENERGY_SHAPE, "standard", is_gpu=False)
    gpu = PadtsConfig().resolve_sizes(*ENERGY_SHAPE, "standard", is_gpu=True)
    assert gpu.width >= 2 * cpu.width
    assert gpu.batch_size >= 2 * cpu.batch_size
    assert gpu.update_count >= 2 * cpu.update_count


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"time_channel": "no", "feature_channel": "no"}, "cannot both be false"),
        ({"width": "30"}, "width"),
        ({"alpha": "nan"}, "alpha"),
        ({"alfa": "1"}, "alpha"),
        ({"recipe": "paper-stock"}, "paper-stocks"),
    ],
)
def test_error_names_invalid_option(options, message):
    with pytest.raises(InputError, match=message):
        PadtsConfig.from_mapping(options)
