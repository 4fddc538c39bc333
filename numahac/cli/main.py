"""The `numahac` command."""

import argparse
import sys
from collections.abc import Sequence

from numahac import __version__
from numahac.cli import demo, topology
from numahac.errors import WorkerError


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser("numahac", description="Exact hierarchical clustering.")
    parser.add_argument("--version", action="version", version=f"numahac {__version__}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name, module in (("demo", demo), ("topology", topology)):
        command = commands.add_parser(name, help=module.__doc__, description=module.__doc__)
        module.add_arguments(command)
        command.set_defaults(run=module.run)
    options = parser.parse_args(arguments)
    try:
        return options.run(options)
    except (ValueError, OSError, WorkerError) as fault:
        print(f"numahac: {fault}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
