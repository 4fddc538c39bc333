"""The `numahac` command."""

import argparse
import os
import sys
from collections.abc import Sequence
from typing import NoReturn

from numahac import __version__
from numahac.cli import cluster, demo, topology
from numahac.errors import WorkerError


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {message}; see {self.prog} --help\n")


def main(arguments: Sequence[str] | None = None) -> int:
    parser = _Parser("numahac", description="Exact hierarchical clustering.")
    parser.add_argument("--version", action="version", version=f"numahac {__version__}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name, module in (("cluster", cluster), ("demo", demo), ("topology", topology)):
        command = commands.add_parser(name, help=module.__doc__, description=module.__doc__)
        module.add_arguments(command)
        command.set_defaults(run=module.run)
    options = parser.parse_args(arguments)
    try:
        return options.run(options)
    except BrokenPipeError:  # the reader, such as head, has seen enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except (ValueError, OSError, MemoryError, ModuleNotFoundError, WorkerError) as fault:
        print("numahac:", *(str(fault) or type(fault).__name__).splitlines(), file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
