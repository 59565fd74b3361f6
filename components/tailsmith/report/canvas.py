"""Creates small matplotlib charts and converts them to inline SVG."""

import contextlib
import io
import re
import threading
import warnings
from collections.abc import Iterator

from matplotlib import style
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from tailsmith.report.formatting import format_distinct_numbers

AXIS_COLOR = "#b6bec7"
_TEXT_COLOR = "#57606a"
_RC_PARAMS = {
    "svg.fonttype": "none",  # keep text as text, so that the browser's fonts render any writing system
    "svg.hashsalt": "tailsmith",
    "text.parse_math": False,
    "font.size": 8,
    "font.sans-serif": ["DejaVu Sans"],
    "text.color": _TEXT_COLOR,
    "axes.edgecolor": AXIS_COLOR,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.spines.left": False,
    "axes.xmargin": 0.02,
    "axes.grid": True,
    "axes.grid.axis": "y",
    "axes.axisbelow": True,
    "grid.color": "#e8ebef",
    "xtick.color": AXIS_COLOR,
    "xtick.labelcolor": _TEXT_COLOR,
    "ytick.labelcolor": _TEXT_COLOR,
    "ytick.left": False,
    "ytick.major.pad": 0,
    "lines.linewidth": 1.5,
    "hatch.linewidth": 0.6,
}
_RC_PARAMS_LOCK = threading.Lock()
_RIGHT_MARGIN_INCHES = 0.18
_TOP_MARGIN_INCHES = 0.1
_MAX_TICK_INTERVALS = 5


@contextlib.contextmanager
def use_chart_style() -> Iterator[None]:
    """Apply the report's matplotlib settings, under a lock: they are global, and scenarios run in threads."""
    with _RC_PARAMS_LOCK, style.context(["default", _RC_PARAMS]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        yield


def create_axes(
    width: float = 3.4, height: float = 1.75, left_margin: float = 0.5, bottom_margin: float = 0.25
) -> Axes:
    """Return the axes of a new figure. `width`, `height`, `left_margin` and `bottom_margin` are in inches.

    The margins are fixed, because a layout engine would draw each chart twice.
    """
    rectangle = (
        left_margin / width,
        bottom_margin / height,
        1 - (left_margin + _RIGHT_MARGIN_INCHES) / width,
        1 - (bottom_margin + _TOP_MARGIN_INCHES) / height,
    )
    return Figure(figsize=(width, height)).add_axes(rectangle)


def set_numeric_ticks(axis: Axis, *, integer: bool = False) -> None:
    """Put ticks with distinct labels at round numbers on `axis`; only at integers if `integer` is true."""
    low, high = axis.get_view_interval()
    candidates = MaxNLocator(_MAX_TICK_INTERVALS, steps=[1, 2, 5, 10], integer=integer).tick_values(low, high)
    # Twelve digits remove floating-point error such as 0.30000000000000004.
    ticks = [float(f"{tick:.12g}") for tick in candidates if low <= tick <= high]
    axis.set_ticks(ticks, format_distinct_numbers(*ticks))


def render_svg(axes: Axes) -> str:
    """Return the figure of `axes` as a compact `<svg>` element for embedding in HTML."""
    figure = axes.get_figure(root=True)
    assert figure is not None
    # Without an explicit position, matplotlib measures every label again to position the empty title.
    axes.set_title("", y=1)
    buffer = io.StringIO()
    figure.savefig(buffer, format="svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")))
    document = buffer.getvalue()
    svg = document[document.index("<svg") :]
    # HTML implies the namespaces, and group ids would repeat between charts.
    svg = re.sub(r"<svg [^>]*(viewBox=\"[^\"]*\")[^>]*>", r"<svg \1>", svg, count=1)
    svg = re.sub(r"<g id=\"[^\"]*\"", "<g", svg)
    return re.sub(r"<path [^>]*>", _shorten_path_tag, svg)


def _shorten_path_tag(tag: re.Match[str]) -> str:
    """Truncate coordinates to two decimals, and collapse whitespace."""
    return re.sub(r"(\d\.\d\d)\d+|\s(?=\s)", r"\1", tag[0])
