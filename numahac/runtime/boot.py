"""The program of a region master: `python -m numahac.runtime.boot`, with its brief on stdin."""

import json
import os
import sys


def main() -> None:
    brief = json.load(sys.stdin)
    os.sched_setaffinity(0, [brief["cpu"]])
    from numahac.runtime import member  # only now: what numpy allocates must lie on this node

    member.run_region(brief)


if __name__ == "__main__":
    main()
