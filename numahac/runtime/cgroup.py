"""The CPU quota and memory limit that control groups put on this process."""

from collections.abc import Iterator
from pathlib import Path, PurePosixPath

_NO_LIMIT = 2**60  # version 1 writes "none" as a number near 2**63


def read_text(path: Path) -> str:
    """Return a kernel file's text, or nothing where this system does not have it."""
    try:
        return path.read_text(errors="surrogateescape").strip()
    except OSError:
        return ""


def _folders(root: Path, controller: str) -> Iterator[Path]:
    """Yield this process's group and its ancestors: the limit of each applies."""
    for line in read_text(root / "proc/self/cgroup").splitlines():
        _, controllers, path = line.split(":", 2)
        if not controllers or controller in controllers.split(","):
            mount = root / "sys/fs/cgroup" / (controller if controllers else "")
            group = PurePosixPath(path.lstrip("/"))
            # A container sees its own group at the mount's top, which is the last ancestor.
            yield from (mount / folder for folder in (group, *group.parents))


def cpu_quota(root: Path) -> float | None:
    """Return how many CPUs' worth of time we may use, if that is limited."""
    quotas = []
    for folder in _folders(root, "cpu"):
        first_version = [read_text(folder / f"cpu.cfs_{name}_us") for name in ("quota", "period")]
        quota, period = read_text(folder / "cpu.max").split() or first_version
        if quota.isdigit():
            quotas.append(int(quota) / int(period))
    return min(quotas, default=None)


def memory_limit(root: Path) -> int | None:
    """Return how many bytes we may use, if that is limited."""
    names = ("memory.max", "memory.limit_in_bytes")
    texts = (read_text(folder / name) for folder in _folders(root, "memory") for name in names)
    return min(
        (int(text) for text in texts if text.isdigit() and int(text) < _NO_LIMIT), default=None
    )
