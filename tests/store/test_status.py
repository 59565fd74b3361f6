"""Withdrawal, promotion and the pointer to the latest version."""

import json

import pytest

from tailsmith import InputError
from tailsmith.store.status import promote_version, withdraw_version
from tests.support.drafts import load_value, read_directory, run_publisher

BASE_SCHEMA = {"columns": {"x": "int64"}, "contract": {"window": 24, "signals": {"x": {"unit": "g"}}}}


def read_pointer_path(store):
    return json.loads(store.read_if_present("datasets/air/hot/latest.json") or "{}").get("path")


def test_withdrawn_version_is_readable_by_number_but_not_latest(any_store):
    first_version = run_publisher(any_store, 1)
    second_version = run_publisher(any_store, 2)
    files_before = read_directory(any_store, second_version.directory)
    withdraw_version(second_version, "a bad sensor")
    assert load_value(any_store) == 1
    assert load_value(any_store, "air/hot@2") == 2
    assert read_pointer_path(any_store) == "v1"
    assert read_directory(any_store, second_version.directory) == files_before
    with pytest.raises(InputError, match="was withdrawn"):
        promote_version(second_version)

    withdraw_version(first_version, "")
    assert read_pointer_path(any_store) is None
    with pytest.raises(InputError, match=r"no latest version \(1 is withdrawn, 2 is withdrawn\)"):
        load_value(any_store)
    assert run_publisher(any_store, 2).ref == "air/hot@3"


@pytest.mark.parametrize(
    ("change", "description"),
    [
        ({"columns": {"x": "double"}}, "column x: was int64 in g, is double in g"),
        ({"columns": {"x": "int64", "y": "bool"}}, "column y: was absent, is bool"),
        ({"contract": BASE_SCHEMA["contract"] | {"window": 12}}, "window: was 24 steps, is 12 steps"),
        (
            {"contract": {"window": 24, "signals": {"x": {"unit": "kg"}}}},
            "column x: was int64 in g, is int64 in kg",
        ),
    ],
)
def test_version_is_held_until_promoted_when_schema_changes(store, change, description):
    new_schema = BASE_SCHEMA | change
    run_publisher(store, 1, **BASE_SCHEMA)
    held_version = run_publisher(store, 2, **new_schema)
    assert held_version.manifest.schema_changes == [description]
    assert load_value(store) == 1
    assert read_pointer_path(store) == "v1"
    assert run_publisher(store, 2, **new_schema) == held_version

    promote_version(held_version)
    assert load_value(store) == 2
    assert read_pointer_path(store) == "v2"
    run_publisher(store, 3, **new_schema)
    assert load_value(store) == 3


def test_schema_is_compared_with_data_when_manifest_has_no_columns(store):
    run_publisher(store, 1)
    assert run_publisher(store, 2, columns={"x": "string"}).status == "held"
    assert run_publisher(store, 3, columns={"x": "int64"}).status == "live"
