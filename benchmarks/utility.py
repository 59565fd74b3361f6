"""Whether generated windows improve a downstream model more than the augmentations that need no generator.

python -m benchmarks.utility [NAME ...] [--seeds N ...] [--parts detect forecast command]

`detect` and `forecast` are the protocol of `benchmarks.few_shot`, where NAME is a source or a scenario of the
suite. `command` is the four tasks of `benchmarks.utility_tasks`, or the tasks and variants that NAME selects.
Each model, its windows and each arm's score are cached, so a run resumes, and runs with different seeds can
share a cache concurrently. The arm `augment` is what `tailsmith.augment` returns, and `ours` is all generated
windows and controls.
"""

import argparse

import pandas as pd

from benchmarks import utility_tasks
from benchmarks.few_shot import FewShotSplit, Protocol, list_baseline_arms, list_task_names
from benchmarks.harness import print_table
from benchmarks.suite import get_source_name

PROTOCOLS: tuple[Protocol, ...] = ("detect", "forecast")
PRODUCT_ARMS = ("ours", "augment")


def print_detection_summary(scores: pd.DataFrame) -> None:
    """Print the average precisions `scores`, with a row for each task and a column for each arm."""
    means = scores.mean()
    print_table(
        "Detection: average precision", scores.round(3).to_dict("index") | {"mean": dict(means.round(3))}
    )
    baseline = means[list_baseline_arms("detect")].idxmax()
    for arm in PRODUCT_ARMS:
        gains = scores[arm] - scores["real"]
        print(
            f"{arm}: {means[arm] - means[baseline]:+.3f} against {baseline}, the best baseline; "
            f"at worst {gains.min():+.3f} against no augmentation ({gains.idxmin()})"
        )


def print_forecast_summary(scores: pd.DataFrame) -> None:
    """Print the errors `scores`, with a row for each task and a column for each arm."""
    relative_means = scores.div(scores["real"], axis=0).mean()
    rows = scores.round(3).to_dict("index") | {"mean, relative to real": dict(relative_means.round(3))}
    print_table("Forecasting: error on rare windows", rows)
    baseline = relative_means[list_baseline_arms("forecast")].idxmin()
    for arm in PRODUCT_ARMS:
        change = (scores[arm] / scores[baseline]).mean() - 1
        print(f"{arm}: {change:+.1%} on average against {baseline}, the best baseline")


def measure_few_shot_tasks(names: list[str], seeds: list[int], protocols: list[Protocol]) -> None:
    """Print, for each of `protocols`, the scores of the tasks `names`, averaged over `seeds`."""
    rows = []
    for seed in seeds:
        for name in names:
            split = FewShotSplit(name, seed)
            for protocol in protocols:
                results = split.load_scores(protocol)
                scores = {arm: result["score"] for arm, result in results.items()}
                rows.append({"protocol": protocol, "task": name} | scores)
                text = ", ".join(f"{arm} {score:.3f}" for arm, score in scores.items())
                mix_name = results["augment"]["choice"]["name"]
                print(f"{name}, seed {seed}, {protocol}: {text} ({mix_name})", flush=True)
    for protocol, table in pd.DataFrame(rows).groupby("protocol"):
        print_summary = print_detection_summary if protocol == "detect" else print_forecast_summary
        print_summary(table.groupby("task").mean(numeric_only=True).dropna(axis=1))


def main() -> None:
    """Print the selected parts for the selected tasks, measuring what is not cached."""
    parts = (*PROTOCOLS, "command")
    parser = argparse.ArgumentParser()
    parser.add_argument("names", nargs="*", metavar="NAME", help="default: all but the variants")
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2], help="of the few-shot splits")
    parser.add_argument("--parts", nargs="+", choices=parts, default=parts)
    options = parser.parse_args()
    suite_names = list_task_names()
    selected = set(options.names or [*suite_names, *utility_tasks.TASKS])
    all_names = [*suite_names, *utility_tasks.TASKS, *utility_tasks.VARIANTS]
    if unknown := selected - {*all_names, *map(get_source_name, suite_names)}:
        parser.error(f"unknown NAME {min(unknown)!r}; the tasks are {', '.join(all_names)}")

    few_shot_names = [name for name in suite_names if selected & {name, get_source_name(name)}]
    protocols = [protocol for protocol in PROTOCOLS if protocol in options.parts]
    if few_shot_names and protocols:
        measure_few_shot_tasks(few_shot_names, options.seeds, protocols)
    if "command" in options.parts:
        for name in utility_tasks.TASKS | utility_tasks.VARIANTS:
            if name in selected:
                utility_tasks.print_result(name)


if __name__ == "__main__":
    main()
