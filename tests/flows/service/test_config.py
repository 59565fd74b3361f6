"""Validation of the service file."""

import json
import re
from datetime import UTC, datetime
from pathlib import Path

import pytest

from tailsmith_flows.service.config import ContractEntry

BASE_ENTRY = {"file": "contract.yaml", "scenarios": ["heatwave.yaml"]}


def build_config(**entry_keys):
    return {"contracts": [BASE_ENTRY | entry_keys]}


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ({}, "service.yaml: contracts: this key is required"),
        (build_config(shedule="1h"), "contracts.0: unknown key 'shedule'; did you mean 'schedule'"),
        (build_config(schedule="daily"), "contracts.0.schedule: 'daily' is not a duration"),
        (build_config(schedule="0 25 * * *"), "contracts.0.schedule: .* is not a cron expression"),
        (build_config(schedule="1h", scenarios=[]), "contracts.0.schedule: there is nothing to refresh"),
        (build_config(timezone="Europe/Pariss"), "did you mean 'Europe/Paris'"),
        (build_config(retrain={"new_data": 10}), "retrain.new_data: should be less than or equal to 1"),
        (build_config(retrain={"age": 30}), "retrain.age: '30' is not a duration"),
        (build_config(generator="casade"), "contracts.0.generator: .*did you mean 'cascade'"),
        (build_config(generator="cts", options={"maping": "tree"}), "0.options: .*did you mean 'mapping'"),
        (build_config(scenarios=["absent.yaml"]), "absent.yaml: cannot read the scenario"),
        ({"contracts": [BASE_ENTRY, BASE_ENTRY]}, "two contracts are named 'simulated-air'"),
        (build_config() | {"store": "s3://key:secret@bucket"}, "service.yaml: store: write the URL as"),
        (build_config() | {"notify": "https://example.invalid/secret"}, r"notify: write \$NAME"),
        (build_config() | {"notify": "$NOT_SET"}, "holds no webhook URL"),
        (build_config() | {"lost_after": "10s"}, "use 45s or more"),
    ],
)
def test_serve_exits_2_and_creates_nothing_for_invalid_config(run_cli, empty_store, config, message):
    Path("service.yaml").write_text(json.dumps(config))
    result = run_cli("serve")
    assert result.exit_code == 2
    assert re.search(message, result.stderr)
    assert "secret" not in result.stderr
    assert not empty_store.exists()
    assert not Path(".tailsmith").exists()


@pytest.mark.usefixtures("empty_store")
def test_request_exits_2_when_no_service_runs(run_cli):
    Path("service.yaml").write_text(json.dumps(build_config()))
    result = run_cli("request", "simulated-air", "heatwave.yaml", "--service", "service.yaml")
    assert result.exit_code == 2
    assert "start 'tailsmith serve'" in result.stderr


@pytest.mark.parametrize(
    ("entry_keys", "expected"),
    [
        ({"schedule": "6h"}, datetime(2026, 1, 2, 0, tzinfo=UTC)),
        ({"schedule": "0 3 * * *", "timezone": "Asia/Tokyo"}, datetime(2026, 1, 2, 18, tzinfo=UTC)),
        ({"schedule": "0 3 * * *", "timezone": "+09:00"}, datetime(2026, 1, 2, 18, tzinfo=UTC)),
        ({}, None),
    ],
)
def test_overdue_time_is_second_next_scheduled_run(entry_keys, expected):
    entry = ContractEntry(**BASE_ENTRY | entry_keys)
    assert entry.compute_overdue_time(datetime(2026, 1, 1, 12, tzinfo=UTC)) == expected
