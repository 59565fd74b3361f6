"""Renaming of stored keys. tests/test_release_fixture.py loads real format 1 models."""

from tailsmith.generators.migration import rename_keys


def test_rename_keys_replaces_longest_dotted_prefix_once():
    mapping = {"a": 1, "a.x": 2, "a.y.z": 3, "ab.x": 4, "b": 5}
    renames = {"a": "b", "a.y": "c.d", "b": "e"}
    assert rename_keys(mapping, renames) == {"b": 1, "b.x": 2, "c.d.z": 3, "ab.x": 4, "e": 5}
