"""List the devices that gputree can use, and say why a GPU cannot be."""

import argparse

from gputree.estimators.placement import count_threads
from gputree.kernels import cuda


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """The command takes none."""


def run(arguments: argparse.Namespace) -> int:
    print(f"cpu     threads: {count_threads(None)}", flush=True)
    cards, problems = cuda.survey()
    for card in cards:
        print(
            f"{card.device:<7} {card.name}, compute capability {card.capability}, "
            f"{card.free_bytes / 2**30:.1f} of {card.total_bytes / 2**30:.1f} GiB free"
        )
    for problem in problems:
        print(f"cuda    unusable: {problem}")
    return 0
