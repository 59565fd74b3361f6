"""Recognizes the meaning and the unit of a column from its name."""

import re

_QUALIFIER = r"(outdoor|outside|out|ambient|amb|air|ext|external|2m|mean|avg|modell?ed)"
_WEATHER_UNIT = (
    r"(c|f|k|degc|degf|deg c|deg f|celsius|pct|percent|hpa|mbar|mb|kpa|mm|mm hg|ms|m s|mph|kmh|km h|deg)"
)
_UNIT = (
    rf".*[/%°].*|{_WEATHER_UNIT}|pp[mbt]|[km]?(w|wh|v|a|pa|g|m|l|hz)|bar|rpm|db|lux|psi|[uµμm]g ?m.?3"
    r"|.*\b(per|degrees?)\b.*"
)
_QUANTITY = re.compile(
    r"\b(pm ?\d+(?: 5)?|o3|no[2xy]?|so2|co2?|nh3|ch4|h2s|t?voc|bc|ozone|nitrogen|nitric|sul(?:f|ph)ur|carbon"
    r"|temp|temperature|rh|humidity|relativehumidity|dew|pressure|wind|ws|wd|rain|rainfall|precipitation"
    r"|radiation|ph|salinity|turbidity|conductivity|oxygen|discharge|flow|level|voltage|current|power|energy"
    r"|frequency|speed|rpm|torque|vibration|battery|noise|cpu|memory)\b"
)
_BRACKETED_SUFFIX = r"\s*[(\[]([^()\[\]]*)[)\]]$"


def _build_weather_pattern(names: str) -> str:
    """Return a pattern for the alternatives in `names` with optional qualifiers and units: "air temp c"."""
    return rf"({_QUALIFIER} ?)?({names})( ?{_QUALIFIER})?( {_WEATHER_UNIT})*"


# Each pattern matches a whole name, written as lowercase words separated by single spaces.
_PATTERNS_BY_MEANING = {
    "time": r".*(time|date|stamp|epoch|datum|zeit|fecha).*|ts|dt|t|utc|\w+ed at|index level 0",
    "step": r"(time ?)?(step|stamp|index|tick)|time( \w+)?|elapsed.*|seconds?|secs?|t|ts"
    r"|frame|sample|cycles?",
    "year": r"year|yr|yy|yyyy",
    "day of year": r"doy|day of year|julian( day)?|jday",
    "month": r"month|mon|mo",
    "day": r"day|dy|dd|day of month",
    "hour": r"hour|hr|hh|hhmm",
    "minute": r"minute|min|mi",
    "second": r"second|sec|ss",
    "calendar": r"year|month|day|hour|minute|week|weekday|doy|quarter|(\w+ of (day|week|month|year))",
    "time zone": r"(time ?zone|tz)( (cd|code))?",
    "entity": r"(station|site|location|device|sensor|machine|asset|unit|cycle|run|batch|subject|node|turbine"
    r"|engine|meter|plant|city|entity|series|serial|logger|trial)( ?(id|no|nr|name|number|code))?"
    r"|id|\w+ (id|no|nr)",
    "parameter": r"(parameter|param|variable|metric|measurement|measure|measurand|quantity|pollutant|species"
    r"|signal|channel|tag|field|key|sensor)( ?(name|code|type))?|name|type",
    "generic parameter": r"name|type|key|field",
    "value": r"(\w+ )?(value|val|reading|result|measurement)|concentration|(mess)?wert|valeur|valor|data",
    "average": r"(arithmetic )?mean|average|avg|median",
    "unit": r"units?( of measure(ment)?| name)?|uom|einheit",
    "unit suffix": r"(.* )?(units?( of measure(ment)?)?|uom)( \d+)?",
    "location": r"country|county|region|zone|area|building|room|house(hold)?|store|customer|host|server",
    "coordinate": r"((site|station) )?(lat|latitude|lon|lng|long|longitude)",
    "coverage": r"(\w+ )?(obs|observation) (count|percent)|percent (complete|coverage)|completeness",
    "metadata": r"split|fold|set|row|no|index|record|id|\w+ id|(unnamed|index level) \d+"
    r"|(source )?file( ?name)?|path|version|firmware|(data )?source",
    "code": r"(.* )?(code|poc|method|desc|description)",
    "derived index": r"(.* )?(aqi|aqhi|daqi|caqi|index)( .*)?",
    "quality": r"(.* )?(qc|qa|qaqc|qflag|qualifiers?|(in)?valid|validity|verification|data quality"
    r"|quality (flag|code|control))( .*)?|quality( \d+)?",
    "validity": r"(.* )?(valid|validity)( flag)?",
    "invalidity": r"(.* )?invalid( flag)?",
    "flag": r"(.* )?flags?( .*)?",
    "flag affix": r"[fq] .+|.+ (cd|q|qf|qual|quality)",
    "verification": r"(.* )?verification( .*)?",
    "status": r"(.* )?status( .*)?",
    "outdoor": r"(.* )?(outdoor|outside|ambient|amb|air|external|atmospheric|barometric)( .*)?",
    "temperature": _build_weather_pattern("t|ta|temp|temperature|temperatur|temperatura|température"),
    "humidity": _build_weather_pattern("rh|hum|humidity|relative ?humidity|rel hum"),
    "dew point": _build_weather_pattern("dp|dewp|t? ?dew ?point|dew"),
    "pressure": _build_weather_pattern("pres|press|pressure|baro|slp|(barometric|atmospheric) pressure"),
    "wind": _build_weather_pattern("ws|wspm|wspd|wind|wind ?speed"),
    "rain": _build_weather_pattern("rain|rainfall|precip|precipitation|prcp"),
    "amount": r"(?!.*\b(rate|intensity|per|power)\b)"
    r"(.* )?(energy|[kmg]? ?wh|rain|rainfall|precip|precipitation|pulses)( .*)?",
    "direction": r"(wd|wdir|wind ?(deg|degrees?|angle))( ?\d+ ?m)?"
    r"|(.* )?(wind ?(dir\w*|richtung)|direction|dir|heading|bearing|azimuth)( .*)?",
    "fault": r".*(fault|fail|alarm|anomal|abnormal|error|leak|defect|broken).*",
    "remaining life": r"rul( .*)?|ttf|remaining (useful )?(life|cycles)|(time|cycles) (to|until) failure",
    "change point": r"(is )?change ?points?",
    "label": r"(.* )?(label|class|state|status|mode|regime|condition|weather|flag)( (code|id|description))?",
}
WEATHER_MEANINGS = ("temperature", "humidity", "dew point", "pressure", "wind", "rain")


def split_words(name: str) -> list[str]:
    """Return the lowercase words of the column `name`, without its bracketed suffix."""
    without_suffix = re.sub(_BRACKETED_SUFFIX, "", name)
    camel_case_split = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", without_suffix)
    return re.findall(r"[^\W_]+", camel_case_split.lower())


def has_meaning(name: str, *meanings: str) -> bool:
    """Return whether the column `name` is a common name for any of `meanings`.

    Case, separators and a bracketed suffix are ignored: `windSpeed`, `WIND_SPEED` and `Wind speed (m/s)` all
    have the meaning "wind".
    """
    words = " ".join(split_words(name))
    return any(re.fullmatch(_PATTERNS_BY_MEANING[meaning], words) for meaning in meanings)


def extract_unit(name: str) -> str | None:
    """Return the bracketed suffix of the column `name` if it is a unit. The suffix of `CO(GT)` is not."""
    suffix = re.search(_BRACKETED_SUFFIX, name)
    return suffix[1] if suffix and is_unit(suffix[1]) else None


def is_unit(text: str) -> bool:
    """Return whether `text` is a unit of measurement, such as "ppb" or "m/s"."""
    return bool(re.fullmatch(_UNIT, text.lower()))


def extract_quantity(text: str) -> str | None:
    """Return the commonly measured quantity that `text` names, such as "pm25" for "PM25 (raw)", or None."""
    quantity = _QUANTITY.search(" ".join(split_words(text)))
    return quantity[1] if quantity else None
