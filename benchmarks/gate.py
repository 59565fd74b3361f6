"""How often the gate passes real windows that it has not seen, and rejects corrupted ones.

python -m benchmarks.gate [--folds 20] [--corrupted-folds 3] [--first-seed 600] [--source NAME] [GROUP ...]

Results are cached for each group, source and fold, so an interrupted run resumes.
"""

import argparse
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.metrics import roc_auc_score

from benchmarks.gate_trials import GROUPS, Sampler, TrialGroup
from benchmarks.harness import Record, load_or_measure, print_table
from tailsmith.arrays import Array
from tailsmith.metrics.detection import compute_window_features
from tailsmith.verdict import GATE_VERSION, Verdict
from tests.support.corruptions import GateTrial

MIN_REAL_WINDOWS = 5
MIN_CORRUPTED_WINDOWS = 20  # `tailsmith validate` never passes fewer, corrupted or not
FIRST_CHECKS = ("contract", "request", "dynamics")  # they reject most corrupted samples, in half the time
ORACLE_REPETITIONS = 4  # a corruption may choose its signal or its size at random
MAX_ORACLE_STEP_FEATURES = 600


def sample_real(trial: GateTrial) -> Array:
    """Return the uncorrupted sample of `trial`."""
    return trial.sample_real()


def validate_sample(trial: GateTrial, values: Array, *, is_corrupted: bool) -> Verdict:
    """Return the verdict of `trial` on `values`. If `is_corrupted`, a failure of `FIRST_CHECKS` is final."""
    if is_corrupted and not (verdict := trial.validate(values, *FIRST_CHECKS)).passed:
        return verdict
    return trial.validate(values)


def compute_oracle_auc(trial: GateTrial, corrupt: Sampler, values: Array) -> float | None:
    """Return how well trees that know the corruption `corrupt` tell its `values` from the real sample.

    They are trained on the reference of `trial`, as it is and corrupted, and use none of the gate's features.
    At an AUC of 0.5 they find no difference. The result is None without training examples.
    """
    training_trial = replace(trial, fold=trial.reference.real)
    training_real = training_trial.sample_real()
    if len(training_real) < MIN_REAL_WINDOWS:
        return None
    samples = [corrupt(training_trial) for _ in range(ORACLE_REPETITIONS)]
    corrupted_samples = [sample for sample in samples if sample is not None]
    if not corrupted_samples:
        return None

    def build_examples(real: Array, corrupted: Array) -> tuple[Array, Array]:
        windows = np.concatenate([real, corrupted])
        steps = np.diff(windows, axis=1)
        steps /= np.abs(steps).mean(axis=1, keepdims=True) + 1e-9
        first_steps = steps.reshape(len(steps), -1)[:, :MAX_ORACLE_STEP_FEATURES]
        asymmetries = [(steps**3).mean(axis=1), np.sign(steps).mean(axis=1)]
        features = np.hstack([compute_window_features(windows), *asymmetries, first_steps])
        return features, np.arange(len(windows)) >= len(real)

    trees = ExtraTreesClassifier(min_samples_leaf=2, class_weight="balanced", random_state=0)
    trees.fit(*build_examples(training_real, np.concatenate(corrupted_samples)))
    features, is_corrupted = build_examples(trial.sample_real(), values)
    return float(roc_auc_score(is_corrupted, trees.predict_proba(features)[:, 1]))


def run_trials(
    group: TrialGroup, source_name: str, seed: int, samplers: Sequence[Sampler], min_windows: int
) -> list[Record]:
    """Return the verdict for each request of `group` and each of `samplers`.

    The fold is `seed` of `source_name`. Samples of fewer than `min_windows` windows are skipped.
    """
    records = []
    for request_name, trial in group.iter_trials(source_name, seed):
        windows_per_sample = trial.request.sample_length // trial.schema.window_length
        if len(trial.sample_real()) * windows_per_sample < min_windows:
            continue
        for sampler in samplers:
            values = sampler(trial)
            if values is None or len(values) * windows_per_sample < min_windows:
                continue
            is_corrupted = sampler is not sample_real
            verdict = validate_sample(trial, values, is_corrupted=is_corrupted)
            oracle_auc = None
            if is_corrupted and verdict.passed:  # on a copy, so that later samples do not depend on verdicts
                oracle_auc = compute_oracle_auc(
                    replace(trial, rng=np.random.default_rng(seed)), sampler, values
                )
            records.append(
                {
                    "source": source_name,
                    "request": request_name,
                    "seed": seed,
                    "sampler": sampler.__name__,
                    "windows": len(values) * windows_per_sample,
                    "passed": verdict.passed,
                    "failed_checks": ", ".join(verdict.named("failed")),
                    "oracle_auc": oracle_auc,
                    "checks": [check.model_dump() for check in verdict.checks],
                }
            )
    return records


def print_error_rates(records: list[Record]) -> None:
    """Print the number of correct verdicts in `records` by sampler and group, and list the others."""
    trials = pd.DataFrame(records)
    is_real = trials.sampler == sample_real.__name__
    trials["is_correct"] = trials.passed == is_real
    with_totals = pd.concat([trials, trials[~is_real].assign(sampler="all corruptions")])
    with_totals = pd.concat([with_totals, with_totals.assign(group="all")])
    rows: dict[str, Record] = {}
    for (sampler, group_name), group in with_totals.groupby(["sampler", "group"], sort=False):
        rows.setdefault(sampler, {})[group_name] = f"{group.is_correct.sum()}/{len(group)}"
    print_table("Real samples passed, and corrupted samples rejected", rows)
    columns = ["group", "source", "request", "seed", "sampler", "windows", "failed_checks", "oracle_auc"]
    errors = trials.loc[~trials.is_correct, columns]
    if len(errors):
        print(f"\nIncorrect verdicts\n{errors.to_string(index=False)}")


def main() -> None:
    """Run the trials of the selected groups and folds, and print the error rates."""
    parser = argparse.ArgumentParser()
    parser.add_argument("groups", nargs="*", choices=list(GROUPS), help="default: all")
    parser.add_argument("--source", action="append", help="may be repeated; default: all")
    parser.add_argument("--folds", type=int, default=20)
    parser.add_argument("--corrupted-folds", type=int, default=3)
    parser.add_argument("--first-seed", type=int, default=600)
    arguments = parser.parse_args()
    records = []
    for group_name in arguments.groups or GROUPS:
        group = GROUPS[group_name]
        source_names = [name for name in group.source_names if name in (arguments.source or [name])]
        kinds: list[tuple[str, Sequence[Sampler], int, int]] = [
            ("real", [sample_real], arguments.folds, MIN_REAL_WINDOWS),
            ("corrupted", group.corruptions, arguments.corrupted_folds, MIN_CORRUPTED_WINDOWS),
        ]
        for kind, samplers, fold_count, min_windows in kinds:
            for seed in range(arguments.first_seed, arguments.first_seed + fold_count):
                for source_name in source_names:
                    cache_key = f"gate/{GATE_VERSION}/{group_name}/{source_name}/{kind}-{seed}"
                    measure = partial(run_trials, group, source_name, seed, samplers, min_windows)
                    records += [
                        record | {"group": group_name} for record in load_or_measure(cache_key, measure)
                    ]
    if not records:
        parser.error("the selected groups have no trials; check --source and TAILSMITH_DATA")
    print_error_rates(records)


if __name__ == "__main__":
    main()
