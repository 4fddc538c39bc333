"""Show a job's progress."""

import contextlib
import sys
import warnings
from collections.abc import Callable, Iterator
from time import perf_counter
from typing import Any

from numahac import meter

Progress = bool | Callable[[float], object] | None

_PATIENCE = 2.0  # seconds before a bar appears unasked
_FORMAT = "{desc} {percentage:3.0f}%|{bar}| {elapsed} so far, about {remaining} left"


def check_progress(progress: object) -> None:
    if not (progress is None or isinstance(progress, bool) or callable(progress)):
        raise TypeError(f"progress must be True, False, None or a function, not {progress!r}")


def _is_watched() -> bool:
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    return hasattr(shell, "kernel") or bool(sys.stderr and sys.stderr.isatty())


class _Bar:
    """Appears once `delay` has passed."""

    def __init__(self, delay: float) -> None:
        self._delay, self._start = delay, perf_counter()
        self._bar: Any = None

    def __call__(self, share: float) -> None:
        elapsed = perf_counter() - self._start
        if self._bar is None:
            if elapsed < self._delay or (share == 1 and self._delay):
                return
            with warnings.catch_warnings(action="ignore"):  # it warns if it must draw in text
                from tqdm.auto import tqdm
            self._bar = tqdm(
                desc="numahac", total=1.0, bar_format=_FORMAT, smoothing=0, miniters=0, leave=False
            )
            self._bar.start_t -= elapsed
        self._bar.update(share - self._bar.n)

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()


@contextlib.contextmanager
def showing(progress: Progress) -> Iterator[None]:
    if progress is True or (progress is None and _is_watched()):
        with contextlib.closing(_Bar(0 if progress else _PATIENCE)) as bar, meter.listening(bar):
            yield
    else:
        with meter.listening(progress or None):
            yield
