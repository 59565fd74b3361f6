"""CPU time of `cts` on Beijing: batched edits against a scikit-learn reference loop, and clustering.

python -m benchmarks.cts_speed
"""

import time
from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd
from sklearn.tree import DecisionTreeRegressor
from threadpoolctl import threadpool_limits  # type: ignore[import-untyped]

from benchmarks.harness import Record, load_or_measure, load_shipped_contract, print_table
from tailsmith.arrays import Array
from tailsmith.contracts import Scenario
from tailsmith.generators.cts.clustering import encode_one_hot, find_centroids
from tailsmith.generators.cts.example_index import ExampleIndex
from tailsmith.generators.cts.generator import CtsGenerator
from tailsmith.generators.model import Model
from tailsmith.generators.settings import Settings
from tailsmith.ingest import ingest_source
from tailsmith.pipeline.requests import resolve_scenario
from tailsmith.windows import Request, Windows
from tailsmith.windows.edit import Edit

BATCH_EDIT_COUNT = 2000
LOOP_EDIT_COUNT = 200
CLUSTERED_WINDOW_COUNT = 15_000
CLUSTER_COUNT = 50
_QUARTILE_WIDTH = 0.2501  # slightly over a quarter, so that the rank 1.0 is in the fourth quartile


def measure_cpu_seconds(function: Callable[[], object]) -> float:
    """Return the CPU time of one call of `function`."""
    start_time = time.process_time()
    function()
    return time.process_time() - start_time


def run_reference_loop(model: Model, edit: Edit) -> None:
    """Apply `edit` one window at a time, as in section 4.3 of the paper.

    The latents, k₁, k₂ and the leaf size are those of `model`.
    """
    generator = model.generator
    assert isinstance(generator, CtsGenerator)
    editor = generator.editor
    config = editor.config
    example_points = encode_one_hot(editor.points, editor.level_counts)
    centroids = encode_one_hot(editor.centroids, editor.level_counts)
    selected_cluster_count = round(config.cluster_fraction * len(centroids))  # k₁
    far_cluster_count = selected_cluster_count // 2
    near_cluster_count = selected_cluster_count - far_cluster_count
    neighbor_count = round(config.neighbour_fraction * len(example_points) / len(centroids))  # k₂

    def encode_conditions(conditions: Array) -> Array:
        return encode_one_hot(generator.example_index.to_points(conditions), editor.level_counts)

    def find_nearest_members(cluster_index: int, latent: Array) -> Array:
        members = editor.cluster_members[cluster_index]
        squared_distances = ((editor.latents[members] - latent) ** 2).sum(axis=1)
        return np.asarray(members[squared_distances.argsort()[:neighbor_count]])

    original_points = encode_conditions(edit.original_conditions)
    target_points = encode_conditions(edit.target_conditions)
    for values, point, target_point in zip(edit.original_values, original_points, target_points, strict=True):
        latent, _ = generator.codec.encode(values[None])
        cluster_order = ((centroids - point) ** 2).sum(axis=1).argsort()
        cluster_indices = np.r_[cluster_order[:near_cluster_count], cluster_order[-far_cluster_count:]]
        example_indices = np.concatenate([find_nearest_members(index, latent) for index in cluster_indices])
        tree = DecisionTreeRegressor(min_samples_leaf=config.min_leaf_fraction or 1)
        tree.fit(example_points[example_indices], editor.latents[example_indices])
        generator.codec.decode(tree.predict(target_point[None]))


def measure_edit_times(windows: Windows, request: Request) -> dict[str, Record]:
    """Return the time per edit of `request`, in the loop and in batches, for models trained on `windows`."""
    assert request.edit is not None
    loop_edit = request.edit[np.arange(0, BATCH_EDIT_COUNT, BATCH_EDIT_COUNT // LOOP_EDIT_COUNT)]
    model_files = {}
    rows = {}
    for recipe in ("paper", "default"):
        model_files[recipe] = Model.fit(windows, Settings("cts", options={"recipe": recipe})).to_files()
        seconds = measure_cpu_seconds(
            partial(run_reference_loop, Model.from_files(model_files[recipe]), loop_edit)
        )
        rows[f"loop, {recipe} recipe"] = {"ms_per_edit": 1000 * seconds / LOOP_EDIT_COUNT}
    fastest_loop_ms = min(row["ms_per_edit"] for row in rows.values())

    # A newly loaded model has no cached mappings, so the first batch fits every one that it needs.
    model = Model.from_files(model_files["default"])
    for label in ("first batch", "later batch"):
        batch_ms = 1000 * measure_cpu_seconds(lambda: list(model.generate(request))) / BATCH_EDIT_COUNT
        rows[label] = {"ms_per_edit": batch_ms, "speedup_over_faster_loop": fastest_loop_ms / batch_ms}
    return rows


def measure_clustering_times(windows: Windows) -> dict[str, Record]:
    """Return the time that each algorithm takes to cluster the conditions of `windows`."""
    examples = ExampleIndex(
        windows.schema, windows.values[:CLUSTERED_WINDOW_COUNT], windows.start[:CLUSTERED_WINDOW_COUNT]
    )
    points = examples.to_points(examples.conditions)
    assert len(points) == CLUSTERED_WINDOW_COUNT
    level_counts = examples.level_counts
    is_nominal = level_counts > 0
    quartiles = pd.DataFrame(points).rank(pct=True).to_numpy() // _QUARTILE_WIDTH
    # `find_centroids` selects the algorithm by which conditions are nominal.
    inputs = {
        "k-means": (points[:, ~is_nominal], level_counts[~is_nominal]),
        "k-prototypes": (points, level_counts),
        "k-modes": (np.where(is_nominal, points, quartiles), np.where(is_nominal, level_counts, 4)),
    }
    return {
        algorithm: {"seconds": measure_cpu_seconds(partial(find_centroids, *arguments, CLUSTER_COUNT, 0))}
        for algorithm, arguments in inputs.items()
    }


def measure_times() -> dict[str, dict[str, Record]]:
    """Return the tables of edit and clustering times on one thread, by title."""
    windows = ingest_source(load_shipped_contract("beijing"))
    # Originals from the whole source share the fewest mappings, which is the worst case.
    scenario = Scenario.from_dict(
        {"name": "warmer", "windows": BATCH_EDIT_COUNT, "edit": {"shift": {"TEMP": 5}}}
    )
    with threadpool_limits(1):
        return {
            "Edits": measure_edit_times(windows, resolve_scenario(scenario, windows)),
            "Clustering": measure_clustering_times(windows),
        }


def main() -> None:
    """Print both tables."""
    for title, rows in load_or_measure("cts_speed", measure_times).items():
        print_table(title, rows)


if __name__ == "__main__":
    main()
