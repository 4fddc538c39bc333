"""How kernels are compiled and cached.

Kernels allocate nothing, so they run without reference counting; their callers own all arrays.
"""

import hashlib
import sys
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core import event
from numba.extending import overload

from numahac.compiling import cache_on_disk, compile_in_background

Function = TypeVar("Function", bound=Callable[..., Any])

_OPTIONS = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}
_NO_CACHE = "to keep the result, set NUMBA_CACHE_DIR to a folder that only you can write to"


def _source_digest() -> str:
    """Hash all compiled code: numba alone does not notice a changed callee in another file."""
    sources = (path.read_bytes() for path in sorted(Path(__file__).parent.rglob("*.py")))
    compiled = (text for text in sources if b"numahac.jit" in text or b"@intrinsic" in text)
    return hashlib.sha256(b"".join(compiled)).hexdigest()[:12]


_DIGEST = _source_digest()


def kernel(function: Function) -> Function:
    """Compile a function that Python calls, and cache it on disk."""
    function.__qualname__ += f"_{_DIGEST}"  # numba names the cache file after it
    compiled = numba.njit(nogil=True, **_OPTIONS)(function)
    cache_on_disk(compiled)
    compile_in_background(compiled)
    return cast(Function, compiled)


def _internal(function: Function, **options: object) -> Function:
    return cast(Function, numba.njit(no_cpython_wrapper=True, **_OPTIONS, **options)(function))


def helper(function: Function) -> Function:
    """Compile a function that only compiled code calls."""
    return _internal(function)


def inlined(function: Function) -> Function:
    """Compile a helper that is too small to be worth a call."""
    return _internal(function, forceinline=True)


def vectorized(function: Function) -> Function:
    """Compile a helper whose sums may be split over SIMD lanes."""
    return _internal(function, fastmath={"reassoc"})


def _do_nothing(*arguments: Any) -> Any:
    pass


class ByClass:
    """A compiled function whose implementation follows its first argument's NamedTuple class."""

    def __init__(self, is_optional: bool = False) -> None:
        self._implementations: dict[type, Any] = {}
        if is_optional:
            self._implementations = defaultdict(lambda: _do_nothing)

        def choose(*arguments: Any) -> Any:
            return self._implementations[arguments[0].instance_class]

        options = _OPTIONS | {"forceinline": True, "no_cpython_wrapper": True}
        overload(self, jit_options=options, strict=False)(choose)

    def __call__(self, *arguments: Any) -> Any:
        raise TypeError("only compiled code can call this")

    def of(self, kind: type) -> Callable[[Function], Function]:
        """Register a helper as the implementation for `kind`."""

        def register(compiled: Function) -> Function:
            def forward(*arguments: Any) -> Any:
                return compiled(*arguments)

            self._implementations[kind] = forward
            return compiled

        return register


class _CompileNotice(event.Listener):
    """Explains the pause of a first call, once."""

    def __init__(self) -> None:
        self.shown = False

    def on_start(self, started: event.Event) -> None:
        dispatcher = started.data["dispatcher"]
        if not self.shown and dispatcher.py_func.__qualname__.endswith(_DIGEST):
            self.shown = True
            later = "later runs skip this" if dispatcher.stats.cache_path else _NO_CACHE
            print(f"numahac: compiling for this machine; {later}.", file=sys.stderr)

    def on_end(self, ended: event.Event) -> None:
        pass


event.register("numba:compile", _CompileNotice())
