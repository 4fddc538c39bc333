#!/usr/bin/env python3
"""Run a command in an emulated Linux machine with several NUMA nodes, to test page placement.

The guest sees this machine's files read-only and has no network. It is far too slow for timing.
Needs Debian on x86-64, with the packages qemu-system-x86, busybox-static and cpio.
"""

import argparse
import itertools
import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

DRIVERS = ["virtio_pci", "9pnet_virtio", "9p"]
NODE_MEGABYTES = 900
BEGIN, END = "@@begin", "@@end"


def fetch_kernel(folder: Path) -> Path:
    """Unpack Debian's kernel into `folder`, once. It is not installed."""
    if not any(folder.glob("boot/vmlinuz-*")):
        folder.mkdir(parents=True, exist_ok=True)
        about = subprocess.check_output(["apt-cache", "show", "linux-image-amd64"], text=True)
        package = re.findall(r"Depends: (linux-image-\S+)", about)[0]
        subprocess.run(["apt-get", "-qq", "download", package], cwd=folder, check=True)
        subprocess.run(["dpkg-deb", "--extract", next(folder.glob("*.deb")), folder], check=True)
    return next(folder.glob("boot/vmlinuz-*"))


def modules_in_order(kernel_folder: Path) -> list[Path]:
    """Return the files of `DRIVERS` and of what they depend on, in an order that loads."""
    files = {path.stem.replace("-", "_"): path for path in kernel_folder.rglob("*.ko")}
    ordered: dict[str, Path] = {}

    def add(name: str) -> None:
        if name in files:  # else it is built in
            needs = re.findall(rb"\0depends=([^\0]*)", files[name].read_bytes())[0]
            for other in needs.decode().replace("-", "_").split(","):
                add(other)
            ordered.setdefault(name, files[name])

    for driver in DRIVERS:
        add(driver)
    return list(ordered.values())


def build_initramfs(folder: Path, modules: list[Path], command: list[str]) -> Path:
    tree = folder / "tree"
    (tree / "root").mkdir(parents=True)
    for path in (*modules, Path(shutil.which("busybox") or sys.exit("busybox is missing"))):
        shutil.copy(path, tree)
    environment = ["HOME=/run", "NUMBA_CACHE_DIR=/run/numba", f"PATH={os.environ['PATH']}"]
    job = shlex.join(["env", "-C", os.getcwd(), *environment, *command])
    mounts = {"proc": "proc", "sys": "sysfs", "dev": "devtmpfs", "run": "tmpfs", "dev/shm": "tmpfs"}
    steps = [
        *(f"insmod /{module.name}" for module in modules),
        "mount -t 9p -o ro,trans=virtio,msize=524288,cache=loose host /root",
        *itertools.chain.from_iterable(
            (f"mkdir -p /root/{place}", f"mount -t {kind} none /root/{place}")
            for place, kind in mounts.items()
        ),
        f"echo {BEGIN}",
        f"chroot /root /usr/bin/{job}",
        f"echo {END} $?",
        "poweroff -f",
    ]
    (tree / "init").write_text("#!/busybox sh\n" + "".join(f"/busybox {step}\n" for step in steps))
    (tree / "init").chmod(0o755)
    names = "\n".join(path.name for path in tree.iterdir()).encode()
    pack = ["cpio", "--create", "--format=newc", "--quiet"]
    (folder / "initramfs").write_bytes(subprocess.check_output(pack, input=names, cwd=tree))
    return folder / "initramfs"


def machine_options(nodes: int, cpus_each: int, odd: bool) -> list[str]:
    """Lay nodes along a line. `odd` adds one with CPUs alone, then one with memory alone."""
    kinds = [(True, True)] * nodes + [(True, False), (False, True)] * odd
    options, cpus, memory = [], 0, 0
    for node, (has_cpus, has_memory) in enumerate(kinds):
        description = f"node,nodeid={node}"
        if has_cpus:
            description += f",cpus={cpus}-{cpus + cpus_each - 1}"
            cpus += cpus_each
        if has_memory:
            options += ["-object", f"memory-backend-ram,id=ram{node},size={NODE_MEGABYTES}M"]
            description += f",memdev=ram{node}"
            memory += NODE_MEGABYTES
        options += ["-numa", description]
    for near, far in itertools.combinations(range(len(kinds)), 2):
        options += ["-numa", f"dist,src={near},dst={far},val={12 + 8 * (far - near)}"]
    return ["-m", str(memory), "-smp", f"{cpus},cores={cpus_each},threads=1", *options]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nodes", type=int, default=2)
    parser.add_argument("--cpus-each", type=int, default=1)
    parser.add_argument("--odd", action="store_true", help="add a memory-less and a CPU-less node")
    parser.add_argument("--seconds", type=float, default=1800, help="give up after this long")
    parser.add_argument("command", nargs="+", help="put -- before it")
    options = parser.parse_args()
    kernel_folder = Path.home() / ".cache/numahac/guest-kernel"
    kernel = fetch_kernel(kernel_folder)
    with tempfile.TemporaryDirectory() as folder:
        initramfs = build_initramfs(Path(folder), modules_in_order(kernel_folder), options.command)
        qemu = [
            *("qemu-system-x86_64", "-accel", "tcg", "-cpu", "Nehalem", "-no-reboot"),
            *("-nodefaults", "-display", "none", "-serial", "stdio"),
            *("-kernel", str(kernel), "-initrd", str(initramfs)),
            *("-append", "console=ttyS0 loglevel=0 panic=-1"),
            "-virtfs",
            "local,path=/,mount_tag=host,readonly=on,security_model=none,multidevs=remap",
            *machine_options(options.nodes, options.cpus_each, options.odd),
        ]
        console = subprocess.check_output(
            qemu, stdin=subprocess.DEVNULL, text=True, timeout=options.seconds
        )
    found = re.search(rf"{BEGIN}\n(.*){END} (\d+)", console, re.DOTALL)
    if not found:
        sys.exit(f"the guest did not finish:\n{console}")
    print(found[1], end="")
    return int(found[2])


if __name__ == "__main__":
    sys.exit(main())
