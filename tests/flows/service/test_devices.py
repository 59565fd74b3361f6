"""The assignment of GPUs to workers."""

import pytest

from tailsmith_flows.service.devices import build_cuda_environments


@pytest.mark.parametrize(
    ("device_count", "visible_devices", "expected_ids"),
    [(2, None, ["0", "1"]), (2, "5, 3", ["5", "3"]), (1, "GPU-a1,-1,2", ["GPU-a1"])],
)
def test_each_cuda_environment_selects_one_visible_device(device_count, visible_devices, expected_ids):
    environments = build_cuda_environments(device_count, visible_devices)
    assert [environment["CUDA_VISIBLE_DEVICES"] for environment in environments] == expected_ids
