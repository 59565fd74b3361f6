"""Adds the result of a utility experiment to an existing report."""

from tailsmith.downstream.result import ARM_DESCRIPTIONS, EventPoint, UtilityResult
from tailsmith.report.palette import GENERATED_STYLE, MATCHED_REAL_STYLE
from tailsmith.report.templating import render_template

# Reports of every release contain both. User text is escaped, so it cannot match either.
_CHECKS_LINK = b'<a href="#checks">'
_CHECKS_SECTION = b'<section id="checks">'
_OURS_STYLE = GENERATED_STYLE._replace(label=ARM_DESCRIPTIONS["ours"])
_AUGMENT_STYLE = MATCHED_REAL_STYLE._replace(label=ARM_DESCRIPTIONS["augment"])
_SERIES_OFFSET = 0.04  # in points of the curve; it keeps the two intervals at a point apart


def add_utility_section(page: bytes, utility: UtilityResult) -> bytes:
    """Return the report `page` with a section for `utility`, and a link to it, before the checks.

    The page is edited and not rendered again, because a version stores its charts only in the page.
    """
    link = b'<a href="#utility">Downstream utility</a> '
    chart = draw_event_curve(utility.event_curve) if utility.event_curve else None
    section = render_template("utility.html", utility=utility, event_chart=chart) + b"\n"
    page = page.replace(_CHECKS_LINK, link + _CHECKS_LINK, 1)
    return page.replace(_CHECKS_SECTION, section + _CHECKS_SECTION, 1)


def draw_event_curve(points: list[EventPoint]) -> str:
    """Return an SVG of the gain over the best baseline at each of `points`. A gain is positive."""
    from tailsmith.report.canvas import (
        AXIS_COLOR,
        create_axes,
        render_svg,
        set_numeric_ticks,
        use_chart_style,
    )

    comparisons = [point.comparison for point in points]
    sign = 1 if comparisons[0].higher_is_better else -1
    with use_chart_style():
        axes = create_axes(width=6.8, height=2.6, left_margin=0.7, bottom_margin=0.45)
        axes.axhline(0, color=AXIS_COLOR)
        for style, offset, estimates in (
            (_OURS_STYLE, -_SERIES_OFFSET, [item.ours_minus[item.best_other] for item in comparisons]),
            (_AUGMENT_STYLE, _SERIES_OFFSET, [item.augment_minus[item.best_other] for item in comparisons]),
        ):
            positions = [index + offset for index in range(len(points))]
            axes.plot(positions, [sign * estimate.value for estimate in estimates], **style._asdict())
            for position, estimate in zip(positions, estimates, strict=True):
                if estimate.low is not None and estimate.high is not None:
                    axes.vlines(position, sign * estimate.low, sign * estimate.high, style.color, linewidth=1)
        axes.set_xticks(range(len(points)), [f"{point.events:,}" for point in points])
        axes.set(xlabel="real rare events in training", ylabel="gain over the best baseline")
        set_numeric_ticks(axes.yaxis)
        axes.legend(frameon=False)
        return render_svg(axes)
