"""Optional packages: name the install command when one is missing, and import none in vain."""

import contextlib
import sys
from collections.abc import Iterator


@contextlib.contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Wrap the imports of packages that come with `extra`."""
    try:
        yield
    except ModuleNotFoundError as fault:
        message = f"{fault.name} is not installed; run: pip install 'numahac[{extra}]'"
        raise ModuleNotFoundError(message, name=fault.name) from None


def is_instance(value: object, module: str, kind: str) -> bool:
    """Test for a class without importing its module: until that is loaded, it has no instance."""
    return isinstance(value, getattr(sys.modules.get(module), kind, ()))
