"""The options of `cts`."""

import pytest

from tailsmith.errors import InputError
from tailsmith.generators.cts.config import CtsConfig


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"recipe": "papr"}, "paper"),
        ({"maping": "tree"}, "unknown key 'maping'.*mapping"),
        ({"mapping": "bush"}, "mapping.*forest"),
        ({"k1": "25"}, "k1"),
    ],
)
def test_error_names_invalid_option(options, message):
    with pytest.raises(InputError, match=message):
        CtsConfig.from_mapping(options)


def test_option_overrides_stored_field():
    stored = CtsConfig.from_mapping({"recipe": "paper"}).model_dump()
    config = CtsConfig.from_stored(stored | {"likeness": "0.1"})
    assert config.model_dump() == stored | {"original_correlation": 0.1}
