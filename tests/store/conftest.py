"""Empty stores, on the local disk and on S3."""

import pytest

from tailsmith.store import Store
from tests.support.disks import small_disk  # noqa: F401
from tests.support.seaweed import seaweed  # noqa: F401


@pytest.fixture
def store(tmp_path):
    """A local store whose path has a space and glob characters."""
    return Store(tmp_path / "my [store]")


@pytest.fixture
def s3_store(seaweed):  # noqa: F811
    return Store(seaweed.generate_prefix())


@pytest.fixture(params=["store", "s3_store"], ids=["local", "s3"])
def any_store(request):
    return request.getfixturevalue(request.param)
