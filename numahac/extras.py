"""Name the install command when an optional package is missing."""

import contextlib
from collections.abc import Iterator


@contextlib.contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Wrap the imports of packages that come with `extra`."""
    try:
        yield
    except ModuleNotFoundError as fault:
        message = f"{fault.name} is not installed; run: pip install 'numahac[{extra}]'"
        raise ModuleNotFoundError(message, name=fault.name) from None
