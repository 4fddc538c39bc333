"""The program of a region master: `python -m numahac.runtime.boot`, with its brief on stdin."""

import json
import os
import signal
import sys


def main() -> None:
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGCHLD):  # whatever the caller had set
        signal.signal(number, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_SETMASK, [])
    if not (line := sys.stdin.readline()):  # the caller has gone
        return
    brief = json.loads(line)
    os.sched_setaffinity(0, [brief["cpu"]])
    from numahac.runtime import member  # only now: what numpy allocates must lie on this node

    member.run_region(brief)


if __name__ == "__main__":
    main()
