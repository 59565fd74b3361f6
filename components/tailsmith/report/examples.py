"""A page of single real windows beside a run's generated ones. It is never written to the store."""

import numpy as np

from tailsmith.arrays import Array
from tailsmith.errors import InputError
from tailsmith.report.canvas import AXIS_COLOR, create_axes, render_svg, set_numeric_ticks, use_chart_style
from tailsmith.report.figures import Gallery, Panel
from tailsmith.report.palette import GENERATED_STYLE, MATCHED_REAL_STYLE
from tailsmith.report.templating import render_template
from tailsmith.store import Version, paths
from tailsmith.store.parquet import decode_parquet
from tailsmith.windows import Schema, Windows
from tailsmith.windows.condition_space import ConditionSpace
from tailsmith.windows.tables import convert_to_window_values, frame_to_source_values

_EXAMPLE_COUNT = 5
_GAP_FRACTION = 0.08  # of the window length, between the real and the generated examples


def render_examples_page(version: Version) -> bytes:
    """Return a UTF-8 HTML page with the first generated windows of `version`, and a real window for each.

    That is the original of an edit, or else the training window with the nearest conditions.
    """
    if not version.data_files:
        raise InputError(f"{version.url} holds only a verdict, so there are no windows to draw")
    windows = Windows.from_files(version.store.read_bundle(version.manifest.source))
    schema = windows.schema
    generated_values = _read_first_windows(version, version.data_files[0], schema)  # real files sort last
    is_edit = paths.ORIGINS_FILE in version.manifest.files
    if is_edit:
        real_values = _read_first_windows(version, paths.ORIGINS_FILE, schema)
    else:
        real_values = _find_nearest_training_windows(windows, schema.compute_conditions(generated_values))
    real_label = "original" if is_edit else "nearest real"
    with use_chart_style():
        panels = [
            Panel.from_channel(
                schema.channels[index],
                _draw_side_by_side(real_values[:, :, index], generated_values[:, :, index], real_label),
            )
            for index in schema.numeric_channels
        ]
    return render_template("examples.html", ref=version.manifest.ref, gallery=Gallery(panels=panels))


def _read_first_windows(version: Version, file_name: str, schema: Schema) -> Array:
    """Return the first windows in `file_name` of `version`, or of each series; (windows, steps, channels)."""
    frame = decode_parquet(version.read_file(file_name)).to_pandas()
    frame = frame[frame["window_step"] < schema.window_length][: _EXAMPLE_COUNT * schema.window_length]
    values = frame_to_source_values(frame, schema).reshape(-1, schema.window_length, len(schema.channels))
    return convert_to_window_values(values, schema)


def _find_nearest_training_windows(windows: Windows, conditions: Array) -> Array:
    """Return the values of a different training window of `windows` for each row of `conditions`."""
    training = windows[~windows.held_out & ~windows.is_overlapping]
    space = ConditionSpace.fit(windows.schema, training.conditions)
    condition_indices = list(range(len(windows.schema.conditions)))
    training_points = space.encode_conditions(training.conditions, condition_indices)
    indices: list[int] = []
    for point in space.encode_conditions(conditions, condition_indices):
        distances = np.linalg.norm(training_points - point, axis=1)
        distances[indices] = np.inf
        indices.append(int(distances.argmin()))
    return np.asarray(training.values[indices])


def _draw_side_by_side(real_curves: Array, generated_curves: Array, real_label: str) -> str:
    """Return an SVG of `real_curves` beside `generated_curves`, each (windows, steps), on one y axis."""
    steps = np.arange(real_curves.shape[1])
    last_step = steps[-1]
    offset = (1 + _GAP_FRACTION) * last_step
    axes = create_axes()
    axes.plot(steps, real_curves.T, color=MATCHED_REAL_STYLE.color, linewidth=0.9, alpha=0.75)
    axes.plot(offset + steps, generated_curves.T, color=GENERATED_STYLE.color, linewidth=0.9, alpha=0.75)
    axes.axvline((last_step + offset) / 2, color=AXIS_COLOR, linewidth=0.8)
    axes.set_xticks([last_step / 2, offset + last_step / 2], [real_label, GENERATED_STYLE.label])
    axes.tick_params(bottom=False)
    set_numeric_ticks(axes.yaxis)
    return render_svg(axes)
