"""A whole run with its source and its store on S3."""

from pathlib import Path

import tailsmith
from tailsmith.store import Store
from tests.support.drafts import read_directory

DATASET = "tiny/warm"


def test_run_on_s3_matches_local_run_and_records_no_credentials(run_cli, tiny_store, seaweed):
    s3_prefix = seaweed.generate_prefix()
    s3_store = Store(f"{s3_prefix}/store")
    local_store = Store(tiny_store)
    Store(s3_prefix).write("air/2024/readings.parquet", Path("tiny.parquet").read_bytes())
    (model_directory,) = local_store.list_directories("models", depth=2)
    s3_store.write_bundle(model_directory, local_store.read_bundle(model_directory))

    run_arguments = ("run", "tiny.yaml", "warm.yaml", "--store", s3_store.uri, "--effort=quick", "--json")
    results = [run_cli(*run_arguments, "--source", f"{s3_prefix}/air") for _ in range(2)]
    statuses = [result.json_lines[0]["status"] for result in results]
    assert statuses == ["published", "unchanged"], results[0].failure_details
    for rows in ("mixed", "held_out"):
        expected = tailsmith.load(DATASET, local_store.uri, rows=rows)
        assert tailsmith.load(DATASET, s3_store.uri, rows=rows).equals(expected)
    results += [run_cli(command, DATASET, "--store", s3_store.uri) for command in ("show", "verify")]
    assert [result.exit_code for result in results] == [0] * 4

    from prefect import get_client  # only after a command has pointed Prefect at its server

    with get_client(sync_client=True) as client:
        prefect_records = [*client.read_logs(), *client.read_artifacts(), *client.read_flow_runs()]
    all_output = repr([results, prefect_records, read_directory(s3_store, "")])
    assert s3_store.uri in all_output
    assert seaweed.access_key not in all_output
    assert seaweed.secret_key not in all_output
    assert "files of the store" in run_cli(*run_arguments, "--source", s3_prefix).stderr
