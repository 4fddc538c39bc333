#!/usr/bin/env python3
"""Show this machine's NUMA layout and the team that numahac would run on it. See --help."""

import sys

from numahac.cli.main import main

if __name__ == "__main__":
    sys.exit(main(["topology", *sys.argv[1:]]))
