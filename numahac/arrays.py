"""Names for the array types in signatures."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Bytes = NDArray[np.uint8]
Shorts = NDArray[np.int16]
Ints = NDArray[np.int32]
Longs = NDArray[np.int64]
Singles = NDArray[np.float32]
Doubles = NDArray[np.float64]
Records = NDArray[Any]


def record(**fields: type) -> np.dtype[np.void]:
    """Return an aligned structured type, whose fields kernels read as attributes."""
    return np.dtype(list(fields.items()), align=True)
