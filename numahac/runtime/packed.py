"""An exception on its way from another process, whether or not it survives pickling."""

import contextlib
import pickle
import traceback
from typing import NamedTuple

import cloudpickle

from numahac.errors import WorkerError


class PackedFault(NamedTuple):
    pickled: bytes
    trace: str  # empty if it was never raised

    @classmethod
    def of(cls, fault: BaseException) -> "PackedFault":
        pickled = b""
        with contextlib.suppress(Exception):  # a worker's `sys.exit` is not to end the caller
            pickled = cloudpickle.dumps(fault) if isinstance(fault, Exception) else b""
        trace = "".join(traceback.format_exception(fault)) if fault.__traceback__ else ""
        return cls(pickled, trace)

    def revived(self, where: str) -> Exception:
        """Return the exception with its traceback as a note, or else a `WorkerError` with that."""
        note = f"Raised {where}:\n{self.trace}"
        try:
            fault = pickle.loads(self.pickled)
            if self.trace:
                fault.add_note(note)
        except Exception:
            return WorkerError(note)
        return fault
