"""Choosing a training set's mix by cross-validation over the real events inside the training data.

Each fold has its own teacher. The generator, however, has seen every training event, and training one for
each fold would multiply the cost. Instead, a generated window belongs to the fold of the real window that it
resembles most, so a fold's model is not trained on imitations of the windows that score it. What the
generator learnt from an event in general still leaks, so the scores serve only the choice.
"""

import numpy as np
from scipy import stats
from sklearn.metrics import pairwise_distances_argmin
from sklearn.preprocessing import scale

from tailsmith.arrays import Array
from tailsmith.downstream.mix import DEFAULT_MIX_NAME, EMPTY_MIX_NAME, NEAR_MISS_MIX_NAME, Mix, MixChoice
from tailsmith.downstream.pool import CONTROL, GENERATED, NEAR_MISS, REAL, TrainingRows, WindowPool
from tailsmith.downstream.split import assign_folds, find_training_windows
from tailsmith.downstream.task import Estimator, Measure
from tailsmith.gate.subsampling import subsample_indices

_MIN_FOLDS = 2
_MAX_FOLDS = 5
# These bound the cost. They apply to each origin and label.
_MAX_REAL_WINDOWS = 4000
_MAX_GENERATED_WINDOWS = 500
# A few events rank the candidates almost at random, so one must beat the default in a paired t-test.
_CONFIDENCE_LEVEL = 0.95


def choose_mix(pool: WindowPool, estimator: Estimator | None) -> MixChoice:
    """Return the mix of `pool` that serves its task best, as far as validation can tell.

    Args:
        pool: The real training windows and all that can be added. Its task's primary measure is the score.
        estimator: The model to validate with; None for the validation estimators of the task.
    """
    event_count = pool.data.event_count
    mixes = pool.labelling.list_mixes()
    fold_count = min(event_count, _MAX_FOLDS)
    if fold_count < _MIN_FOLDS or pool.data.is_rare.all():
        return MixChoice(name=DEFAULT_MIX_NAME, mix=mixes[DEFAULT_MIX_NAME], events=event_count)

    measure, fold_scores = _score_mixes(pool, mixes, fold_count, estimator)
    if not pool.data.is_numeric and _is_teacher_rejected(fold_scores):
        mixes = pool.labelling_without_teacher.list_mixes()
        measure, fold_scores = _score_mixes(pool, mixes, fold_count, estimator)
    name = select_candidate(fold_scores, higher_is_better=measure.higher_is_better)
    mean_scores = {candidate: float(values.mean()) for candidate, values in fold_scores.items()}
    return MixChoice(
        name=name,
        mix=mixes[name],
        events=event_count,
        folds=fold_count,
        measure=measure.name,
        scores=mean_scores,
    )


def select_candidate(fold_scores: dict[str, Array], *, higher_is_better: bool) -> str:
    """Return the best candidate in `fold_scores` that significantly beats the default, or else that."""
    sign = 1 if higher_is_better else -1
    significant_gains = {DEFAULT_MIX_NAME: 0.0}
    for name, scores in fold_scores.items():
        gains = sign * (scores - fold_scores[DEFAULT_MIX_NAME])
        standard_error = gains.std(ddof=1) / np.sqrt(len(gains))
        if gains.mean() > stats.t.ppf(_CONFIDENCE_LEVEL, len(gains) - 1) * standard_error:
            significant_gains[name] = gains.mean()
    return max(significant_gains, key=significant_gains.__getitem__)


def _is_teacher_rejected(fold_scores: dict[str, Array]) -> bool:
    """Return whether the near misses of a category's teacher fail to raise the mean of `fold_scores`.

    Unlike that of a numeric condition, this teacher has no information that a classifier lacks, and it misses
    a fault that shows in a narrow range of one feature. So rejecting it needs no significant
    difference. Neither mix has generated windows, so nothing leaks into this comparison.
    """
    scores = fold_scores.get(NEAR_MISS_MIX_NAME)
    return scores is not None and bool(scores.mean() <= fold_scores[EMPTY_MIX_NAME].mean())


def _score_mixes(
    pool: WindowPool, mixes: dict[str, Mix], fold_count: int, estimator: Estimator | None
) -> tuple[Measure, dict[str, Array]]:
    """Return the primary measure, and the scores of each of `mixes`, shape (`fold_count`,).

    `pool` and `estimator` are as in `choose_mix`.
    """
    task = pool.task
    real = pool.data.real
    real_folds = assign_folds(real.block, pool.data.event_ids, fold_count)
    is_sampled = _subsample_pool(pool)
    real_indices = _find_source_windows(pool, is_sampled)
    scored_rows = _list_scored_rows(pool)
    estimators = task.build_validation_estimators() if estimator is None else [estimator]
    scores = np.empty((len(mixes), fold_count, len(estimators)))
    for fold in range(fold_count):
        is_in_fold = real_folds == fold
        is_included = is_sampled & find_training_windows(real, is_in_fold)[real_indices]
        labelling = pool.label_windows(is_included, use_teacher=mixes[DEFAULT_MIX_NAME].has_teacher)
        rows = scored_rows.select_rows(is_in_fold[scored_rows.indices])
        held_out = pool.build_examples(rows)
        measure = task.build_measures(held_out.targets, rows.is_rare)[0]
        for mix_index, mix in enumerate(mixes.values()):
            training = pool.build_examples(labelling.apply_mix(mix))
            for estimator_index, model in enumerate(estimators):
                outputs = task.fit_and_evaluate(model, training, held_out, fold)
                scores[mix_index, fold, estimator_index] = measure.compute_score(outputs, rows.weights)
    return measure, dict(zip(mixes, scores.mean(axis=2), strict=True))


def _subsample_pool(pool: WindowPool) -> Array:
    """Return a mask of a bounded number of the windows of `pool` of each origin and label."""
    is_sampled = np.zeros(len(pool.values), dtype=bool)
    for origin in (REAL, GENERATED, CONTROL):
        max_count = _MAX_REAL_WINDOWS if origin == REAL else _MAX_GENERATED_WINDOWS
        for is_member in (pool.is_rare, ~pool.is_rare):
            is_sampled[subsample_indices(np.flatnonzero((pool.origins == origin) & is_member), max_count)] = (
                True
            )
    return is_sampled


def _list_scored_rows(pool: WindowPool) -> TrainingRows:
    """Return the rows of `pool` that score the candidates: the real windows, with their true labels.

    An error is measured on rare windows alone, and a few are too noisy, so near misses count towards it too.
    """
    if pool.task.kind == "classifier":
        real = pool.data.real
        return TrainingRows(np.arange(len(real)), pool.origins[: len(real)], pool.data.is_rare, real.weights)
    rows = pool.labelling.rows
    return rows.select_rows(rows.is_rare & np.isin(rows.origins, (REAL, NEAR_MISS)))


def _find_source_windows(pool: WindowPool, is_sampled: Array) -> Array:
    """Return, for each window of `pool`, the index of the real window that it is or resembles most.

    A generated window is compared with the real windows of its label, in standardized features. The result is
    valid only in the mask `is_sampled`.
    """
    indices = np.flatnonzero(is_sampled)
    points = scale(pool.examples.features[indices].astype(float))
    real_indices = np.arange(len(pool.values)) * (pool.origins == REAL)
    for origin, is_rare in ((GENERATED, True), (CONTROL, False)):
        is_query = pool.origins[indices] == origin
        is_candidate = ((pool.origins == REAL) & (pool.is_rare == is_rare))[indices]
        if is_query.any():
            nearest = pairwise_distances_argmin(points[is_query], points[is_candidate])
            real_indices[indices[is_query]] = indices[is_candidate][nearest]
    return np.asarray(real_indices)
