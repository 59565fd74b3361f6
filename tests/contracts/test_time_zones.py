"""The time zone validator that contracts and service files share."""

from datetime import datetime
from zoneinfo import ZoneInfo

import pytest

from tailsmith.contracts.time_zones import convert_to_iana_name, validate_time_zone


@pytest.mark.parametrize("name", ["UTC", "Europe/Rome", "+08:00", "-03:30"])
def test_validate_time_zone_accepts_names_and_offsets(name):
    assert validate_time_zone(name) == name


@pytest.mark.parametrize(
    ("name", "fix"), [("Europe/Roma", "did you mean 'Europe/Rome'"), ("+25:00", "write it like")]
)
def test_validate_time_zone_suggests_fix_when_invalid(name, fix):
    with pytest.raises(ValueError, match=fix):
        validate_time_zone(name)


@pytest.mark.parametrize("offset", ["+08:00", "-05:00", "+00:00", "+14:00", "-12:00"])
def test_iana_name_has_same_utc_offset(offset):
    time = datetime(2030, 7, 1, tzinfo=ZoneInfo(convert_to_iana_name(offset)))
    assert time.isoformat().endswith(offset)


@pytest.mark.parametrize("offset", ["+05:30", "-13:00"])
def test_convert_to_iana_name_rejects_offset_without_zone(offset):
    with pytest.raises(ValueError, match="name the zone"):
        convert_to_iana_name(offset)
