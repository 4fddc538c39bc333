"""Would cheaper screening pay on wide rows? python -m benchmarks.screening --help.

It times each integer instruction in a tile of the product's shape, and counts the pairs
that each kind of proven bound lets through to a point's list of 24.
"""

import argparse
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numba
import numpy as np
from llvmlite import binding, ir
from numba.core import cgutils
from numba.extending import intrinsic
from scipy.spatial.distance import cdist

from benchmarks import datasets
from numahac import simd
from numahac.arrays import Doubles, aligned_empty

_DEPTH, _QUERIES, _WORDS, _REPEATS = 24, 300, 192, 200_000
_INTS = ir.VectorType(simd.INT32, 16)
_INSTRUCTIONS = {  # the CPU's feature, the name in LLVM, and the products in a word
    "int16": ("avx512vnni", "vpdpwssd.512", 2),
    "int8": ("avx512vnni", "vpdpbusd.512", 4),
}


def products_a_second(name: str, products: int) -> float:
    @intrinsic
    def tile(typing: Any, words: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
            data, _ = simd.array_parts(context, builder, signature.args[0], args[0])
            kind = ir.FunctionType(_INTS, [_INTS] * 3)
            step = cgutils.get_or_insert_function(builder.module, kind, f"llvm.x86.avx512.{name}")
            sums = [cgutils.alloca_once_value(builder, _INTS(None)) for _ in range(12)]
            with cgutils.for_range(builder, simd.INT64(_WORDS)) as loop:
                start = builder.gep(data, [builder.mul(loop.index, simd.INT64(48))])
                for index, total in enumerate(sums):
                    at = (
                        builder.gep(start, [simd.INT64(k)])
                        for k in (index % 2 * 16, 32 + index // 2)
                    )
                    lanes, own = simd.load(builder, next(at), _INTS), builder.load(next(at))
                    operands = builder.load(total), lanes, simd.splat(builder, own, 16)
                    builder.store(builder.call(step, operands), total)
            for index, total in enumerate(sums):
                simd.store(
                    builder, builder.gep(data, [simd.INT64(16 * index)]), builder.load(total)
                )

        return numba.none(words), emit

    @numba.njit
    def repeat(words: Any, count: int) -> None:
        for _ in range(count):
            tile(words)

    words = aligned_empty((48 * _WORDS,), np.int32)
    repeat(words, 1)
    start = time.perf_counter()
    repeat(words, _REPEATS)
    return _REPEATS * _WORDS * 12 * 16 * products / (time.perf_counter() - start)


def _rounded(X: Doubles, rounded: Doubles) -> Doubles:
    errors = np.linalg.norm(X - rounded, axis=1)
    return np.maximum(cdist(rounded[:_QUERIES], rounded) - errors[:_QUERIES, None] - errors, 0)


def bounds(X: Doubles) -> Iterator[tuple[str, Doubles]]:
    """Yield lower bounds on the distances of the first rows to all."""
    X = X - np.median(X, axis=0)
    steps = np.linalg.norm(X, axis=1, keepdims=True) / 32767
    yield "int16", _rounded(X, np.rint(X / steps) * steps)
    steps = abs(X).max(axis=1, keepdims=True) / 127
    yield "int8", _rounded(X, np.rint(X / steps) * steps)
    fractions, exponents = np.frexp(X)
    yield "bfloat16", _rounded(X, np.ldexp(np.rint(fractions * 256) / 256, exponents))
    turned = X @ np.linalg.eigh(np.cov(X.T))[1][:, ::-1]
    for kept in (X.shape[1] // share for share in (2, 4, 8)):
        short = np.column_stack((turned[:, :kept], np.linalg.norm(turned[:, kept:], axis=1)))
        yield f"{kept} principal components", cdist(short[:_QUERIES], short)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="folder of NAME.npz; without it, generate data")
    folder = parser.parse_args().data
    for label, (feature, name, products) in _INSTRUCTIONS.items():
        if binding.get_host_cpu_features().get(feature):
            print(
                f"{label}: {products_a_second(name, products) / 1e9:.0f} billion products a second"
            )
    print("\n| Set | Bound | Under the 24th distance | Under the nearest |\n|---|---|--:|--:|")
    for data in "mnist:20000", "emb_wordllama":
        X = datasets.load(data, folder)
        exact = np.sort(cdist(X[:_QUERIES], X), axis=1)  # the first is the row itself
        for label, lower in bounds(X):
            counts = [(lower <= exact[:, [rank]]).sum(axis=1).mean() - 1 for rank in (_DEPTH, 1)]
            print(f"| {data} | {label} | {counts[0]:,.0f} | {counts[1]:,.1f} |", flush=True)


if __name__ == "__main__":
    main()
