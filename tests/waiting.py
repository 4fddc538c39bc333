import time

import psutil

from tools.soak import has_ended


def wait_until(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def is_gone(pid):
    try:
        return has_ended(psutil.Process(pid))
    except psutil.NoSuchProcess:
        return True
