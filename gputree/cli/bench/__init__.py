"""Time fit and predict on each device and kernel set, beside the peers that are installed."""

import argparse
import json
import sys
from dataclasses import asdict
from typing import Any

from tqdm import tqdm

from gputree.cli.bench import options
from gputree.cli.bench.contenders import Contender
from gputree.cli.bench.machine import describe_machine, format_machine
from gputree.cli.bench.measure import Outcome, count_steps, line_up, measure
from gputree.cli.bench.output import LEGEND, format_job, format_results, save_plot
from gputree.cli.bench.suites import SUITES, Job
from gputree.estimators.placement import count_threads
from gputree.kernels import cuda

STANDARD = {"rows": 200_000, "features": 20, "depth": 10, "trees": 20, "repeats": 3, "patience": 3}
QUICK = {"rows": 10_000, "features": 10, "depth": 6, "trees": 5, "repeats": 2, "patience": 0.1}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    sizes = {
        "rows": (options.rows, "rows to fit and to predict, such as 2M"),
        "features": (options.count, "columns"),
        "trees": (options.count, "trees in a forest, and rounds of boosting"),
        "depth": (options.depth, "the depth of each tree, or 'none' for no limit"),
    }
    for name, (read, meaning) in sizes.items():
        text = f"{meaning} (default: {STANDARD[name]:,}, or {QUICK[name]:,} with --quick)"
        parser.add_argument(
            f"--{name}", type=read, default=argparse.SUPPRESS, metavar="N", help=text
        )
    add = parser.add_argument
    add("--classes", type=options.classes, default=2, metavar="N", help="to classify (default: 2)")
    add(
        "--quick",
        action="store_true",
        help="a small job, which ends within 30 seconds; no boosting, unless --only asks for it",
    )
    add(
        "--only",
        type=options.pattern,
        default="",
        metavar="REGEX",
        help="run the rows whose estimator, library or device matches, such as 'cuda|XGBoost'",
    )
    add("--json", type=options.output_file, metavar="FILE", help="write every sample and setting")
    add("--plot", type=options.plot_file, metavar="FILE", help="draw bars, as PNG, SVG or PDF")


def run(arguments: argparse.Namespace) -> int:
    """1 if one of gputree's own rows failed or nothing could run. A peer's failure is a note."""
    preset = QUICK if arguments.quick else STANDARD
    sizes: dict[str, Any] = {
        name: getattr(arguments, name, value) for name, value in preset.items()
    }
    job = Job(threads=count_threads(None), classes=arguments.classes, **sizes)
    cards, problems = cuda.survey()
    print(f"{format_job(job)}. The data is Friedman #1, in float32.")
    for card in cards:
        print(f"{card.device}: {card.name}")
    for problem in problems:
        print(problem if cards else f"No usable GPU, so only the CPU rows run. {problem}")
    sys.stdout.flush()

    gpus = [cuda.cuda_space(card.device) for card in cards]
    line_ups = {
        name: [c for c in line_up(name, job, gpus) if arguments.only.search(f"{name} {c.label}")]
        for name, suite in SUITES.items()
        if suite.is_quick or not arguments.quick or arguments.only.pattern
    }
    if not any(line_ups.values()):
        print(f"gputree bench: no row matches --only {arguments.only.pattern!r}.", file=sys.stderr)
        return 1
    try:
        outcomes = _measure_all(line_ups, job)
    except MemoryError as error:
        print(f"gputree bench: {error}. Lower --rows or --features.", file=sys.stderr)
        return 1

    machine = describe_machine()
    print(f"\n{LEGEND}\n\n{format_machine(machine)}")
    tables = {name: outcome.results for name, outcome in outcomes.items() if outcome.results}
    if arguments.json:
        document = {
            "job": asdict(job),
            "machine": machine | {"gpus": [c._asdict() for c in cards], "gpu_problems": problems},
            "results": [asdict(result) for results in tables.values() for result in results],
            "left_out": {name: outcome.left_out for name, outcome in outcomes.items()},
        }
        arguments.json.write_text(json.dumps(document, indent=2) + "\n")
        print(f"Wrote {arguments.json}")
    if arguments.plot and tables:
        save_plot(tables, job, arguments.plot)
        print(f"Wrote {arguments.plot}")
    return int(not tables or any(outcome.we_failed for outcome in outcomes.values()))


def _measure_all(line_ups: dict[str, list[Contender]], job: Job) -> dict[str, Outcome]:
    """Each table is printed when it is done. The bar shows on a terminal only."""
    outcomes = {}
    total = sum(count_steps(contenders, job) for contenders in line_ups.values())
    layout = "{percentage:3.0f}%|{bar:20}| {elapsed} {desc}"
    with tqdm(total=total, disable=None, leave=False, bar_format=layout) as bar:

        def step(work: str) -> None:
            bar.set_description_str(work)
            bar.update()

        for name, contenders in line_ups.items():
            if contenders:
                outcomes[name] = measure(name, contenders, job, step)
                tqdm.write(f"\n{format_results(name, outcomes[name])}")
                sys.stdout.flush()
    return outcomes
