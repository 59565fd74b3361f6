"""Fixtures that all tests share, and isolation from the user's settings."""

import atexit
import gc
import os
import shutil
import tempfile
from importlib import resources
from pathlib import Path

import pyarrow as pa
import pytest
from hypothesis import settings

from tailsmith.contracts import Contract, Scenario
from tailsmith.demo.simulator import simulate_air_quality
from tailsmith.ingest import ingest_table
from tailsmith_flows.garbage_collection import reduce_garbage_collection

settings.register_profile("seeded", derandomize=True, database=None, deadline=None, max_examples=25)
settings.load_profile("seeded")

# The tests under each path run in one xdist worker, which creates their session fixtures once. The groups
# start in this order, longest first, and each remaining file is a group of its own. The second does not need
# the demo's model, so it does not wait while the first trains that.
_GROUPED_PATHS = ("tests/flows/", "tests/flows/service/test_serve.py", "tests/generators/", "tests/store/")


def pytest_configure():
    """Isolate the environment before collection imports Prefect, which reads its settings on import."""
    reduce_garbage_collection()
    root = Path(tempfile.mkdtemp(prefix="tailsmith-tests-"))
    atexit.register(shutil.rmtree, root, ignore_errors=True)  # runs after the embedded server has stopped
    for name in [name for name in os.environ if name.startswith("PREFECT_")]:
        del os.environ[name]
    os.environ.update(
        PREFECT_HOME=str(root / "prefect"),
        PREFECT_SERVER_ANALYTICS_ENABLED="false",
        PREFECT_SERVER_EPHEMERAL_ENABLED="false",  # a test that would start a second server fails instead
        PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL="CRITICAL",  # as commands set it before they import Prefect
        DO_NOT_TRACK="1",
        TAILSMITH_STORE=str(root / "store"),
    )
    os.environ.setdefault("TAILSMITH_TEST_MODELS", str(root / "models"))  # xdist's workers inherit it


def _find_group(item):
    """Return the longest of `_GROUPED_PATHS` that contains the test `item`, or else its file."""
    file = item.nodeid.partition("::")[0]
    return max((path for path in _GROUPED_PATHS if file.startswith(path)), key=len, default=file)


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(items):
    """Assign each test to its xdist group, and move those of `_GROUPED_PATHS` to the front."""
    for item in items:
        item.add_marker(pytest.mark.xdist_group(_find_group(item)))
    rank_by_group = {group: rank for rank, group in enumerate(_GROUPED_PATHS)}
    items.sort(key=lambda item: rank_by_group.get(_find_group(item), len(rank_by_group)))
    gc.freeze()  # later collections skip the imported modules


@pytest.fixture(scope="session", autouse=True)
def _small_embedding():
    """Embed few windows in reports, because t-SNE is their slowest part. Subprocesses use the full size."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("tailsmith.report.embedding_chart._MAX_WINDOWS_PER_SET", 12)
        yield


@pytest.fixture(scope="session", autouse=True)
def _early_s3_server(request):
    """Start the S3 server before the first test that needs it, which would wait idle for 15 s."""
    if shutil.which("weed") and any("seaweed" in item.fixturenames for item in request.session.items):
        from tests.support.seaweed import start_shared_server

        start_shared_server()


@pytest.fixture(scope="session")
def air_table():
    return pa.Table.from_pandas(simulate_air_quality(days=730), preserve_index=False)


@pytest.fixture(scope="session")
def air_contract():
    return Contract.from_file(str(resources.files("tailsmith.demo") / "contract.yaml"))


@pytest.fixture(scope="session")
def air(air_table, air_contract):
    """The windows of the simulated air-quality source."""
    return ingest_table(air_table, air_contract)


@pytest.fixture(scope="session")
def real_data():
    """`real_data("beijing.parquet")` is that file's path; without the file, the test is skipped."""
    data_directory = Path(os.environ.get("TAILSMITH_DATA") or Path(__file__).parents[2] / "shared" / "data")

    def find_file(name):
        path = data_directory / (name if Path(name).suffix else f"{name}.parquet")
        if not path.exists():
            pytest.skip(f"real data is absent: {path.name} is not in $TAILSMITH_DATA")
        return path

    return find_file


@pytest.fixture(scope="session")
def air_cts(air):
    """A `cts` model of `air`, trained at quick effort."""
    from tailsmith.generators.settings import Settings
    from tests.support.models import fit_shared_model

    return fit_shared_model(air, Settings("cts", "quick"))


@pytest.fixture(scope="session")
def edit_of(air):
    """`edit_of({"set": ...}, windows=...)` is that edit of the simulated source, as a request."""
    from tailsmith.pipeline.requests import resolve_scenario

    return lambda edit, source=air, /, **keys: resolve_scenario(
        Scenario.from_dict({"name": "what", "edit": edit} | keys), source
    )
