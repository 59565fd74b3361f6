"""The demo: a simulated air-quality network with known ground truth, and a contract and scenario for it."""

from importlib import resources
from pathlib import Path

from tailsmith.demo.simulator import simulate_air_quality


def write_demo_files(directory: Path) -> tuple[Path, Path]:
    """Write the demo's source, contract and scenario into `directory`, keeping any that exist.

    Returns:
        The paths of the contract and the scenario.
    """
    directory.mkdir(parents=True, exist_ok=True)
    source_file = directory / "simulated_air.parquet"
    if not source_file.exists():
        # Renamed into place, so that an interrupted run leaves no partial source.
        temporary_file = directory / ".simulated_air.tmp"
        simulate_air_quality().to_parquet(temporary_file, index=False)
        temporary_file.replace(source_file)
    contract_file = directory / "contract.yaml"
    scenario_file = directory / "heatwave.yaml"
    for file in (contract_file, scenario_file):
        if not file.exists():
            file.write_bytes(resources.files(__name__).joinpath(file.name).read_bytes())
    return contract_file, scenario_file
