"""The ``gputree`` command."""

import argparse
from collections.abc import Sequence

from gputree.cli import bench, demo, devices


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="gputree", description="Decision trees on CPU and GPU.")
    commands = parser.add_subparsers(title="commands", required=True, metavar="COMMAND")
    for name, module in {"bench": bench, "demo": demo, "devices": devices}.items():
        command = commands.add_parser(name, help=module.__doc__, description=module.__doc__)
        module.add_arguments(command)
        command.set_defaults(run=module.run)
    arguments = parser.parse_args(argv)
    return arguments.run(arguments)
