"""The plot styles of the three sets of windows that the report compares."""

from typing import NamedTuple


class PlotStyle(NamedTuple):
    """How one set of windows is drawn. Lines and markers differ too, so that colour is never the only cue."""

    label: str
    color: str
    linestyle: str
    marker: str


# The vermilion and the blue are from Okabe and Ito's colour-blind safe palette.
GENERATED_STYLE = PlotStyle("generated", "#d55e00", "--", "^")
MATCHED_REAL_STYLE = PlotStyle("matched real", "#0072b2", "-", "o")
ALL_REAL_STYLE = PlotStyle("all real", "#8a939e", "-", "s")
