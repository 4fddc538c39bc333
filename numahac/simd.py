"""Vector and bit instructions that numba does not expose."""

import math
from typing import Any

from llvmlite import binding, ir
from numba import config, types
from numba.core import cgutils
from numba.extending import intrinsic

INT16, INT32, INT64 = ir.IntType(16), ir.IntType(32), ir.IntType(64)
FLOAT32, FLOAT64 = ir.FloatType(), ir.DoubleType()

SCATTER = 0x2545F4914F6CDD1D  # odd, with well-mixed bits: a multiplier for hashes
SORTED_STEP = 8  # rows given to `insert_sorted` are a multiple of this long


_FEATURES = config.CPU_FEATURES
if _FEATURES is None:
    _FEATURES = binding.get_host_cpu_features().flatten()


def _pair_multiplier() -> tuple[int, str | None]:
    """Return the 32-bit words in a register, and the x86 instruction that multiplies pairs."""
    for feature, words, name in (
        ("+avx512bw", 16, "llvm.x86.avx512.pmaddw.d.512"),
        ("+avx2", 8, "llvm.x86.avx2.pmadd.wd"),
        ("+sse2", 4, "llvm.x86.sse2.pmadd.wd"),
    ):
        if feature in _FEATURES.split(","):
            return words, name
    return 4, None


REGISTER_WORDS, _PAIR_MULTIPLIER = _pair_multiplier()
MULTIPLIES_BYTES = {"+avx512vnni", "+avx512bw"} <= set(_FEATURES.split(","))


def array_parts(context: Any, builder: Any, kind: Any, value: Any) -> tuple[Any, list[Any]]:
    """Return the data pointer and the shape of an intrinsic's array argument."""
    array = context.make_array(kind)(context, builder, value)
    return array.data, cgutils.unpack_tuple(builder, array.shape)


def load(builder: Any, pointer: Any, kind: Any) -> Any:
    """Emit an unaligned load of `kind`."""
    return builder.load(builder.bitcast(pointer, kind.as_pointer()), align=1, typ=kind)


def store(builder: Any, pointer: Any, value: Any) -> None:
    """Emit an unaligned store."""
    builder.store(value, builder.bitcast(pointer, value.type.as_pointer()), align=1)


def shuffle(builder: Any, first: Any, second: Any, lanes: Any) -> Any:
    """Emit the vector of the given `lanes` of two vectors laid end to end."""
    return builder.shuffle_vector(first, second, ir.VectorType(INT32, len(lanes))(list(lanes)))


def splat(builder: Any, scalar: Any, lanes: int) -> Any:
    """Emit a vector with `scalar` in every lane."""
    vector = builder.insert_element(ir.VectorType(scalar.type, lanes)(None), scalar, INT32(0))
    return shuffle(builder, vector, vector, [0] * lanes)


def up_to(builder: Any, first: Any, count: int, stop: Any) -> list[Any]:
    """Emit `count` indices from `first`. In place of those from `stop`, the last is repeated."""
    last, wanted = builder.sub(stop, INT64(1)), (builder.add(first, INT64(k)) for k in range(count))
    return [builder.select(builder.icmp_signed("<", index, last), index, last) for index in wanted]


def call(builder: Any, name: str, *vectors: Any) -> Any:
    """Emit one of LLVM's functions on float64 vectors that hold no NaN."""
    kind = vectors[0].type
    signature, symbol = (
        ir.FunctionType(kind, [kind] * len(vectors)),
        f"llvm.{name}.v{kind.count}f64",
    )
    function = cgutils.get_or_insert_function(builder.module, signature, symbol)
    return builder.call(function, vectors, fastmath=["nnan", "nsz"])


def _add_pairs(builder: Any, total: Any, left: Any, right: Any) -> Any:
    words, shorts = left.type, ir.VectorType(INT16, 2 * REGISTER_WORDS)
    operands = [builder.bitcast(operand, shorts) for operand in (left, right)]
    if _PAIR_MULTIPLIER:  # LLVM does not find this instruction in the portable form below
        kind = ir.FunctionType(words, [shorts, shorts])
        function = cgutils.get_or_insert_function(builder.module, kind, _PAIR_MULTIPLIER)
        return builder.add(total, builder.call(function, operands))
    wide = ir.VectorType(INT32, shorts.count)
    products = builder.mul(*(builder.sext(operand, wide) for operand in operands))
    halves = (shuffle(builder, products, products, range(at, wide.count, 2)) for at in (0, 1))
    return builder.add(total, builder.add(*halves))


def _add_quads(builder: Any, total: Any, left: Any, right: Any) -> Any:
    words, shorts = left.type, ir.VectorType(INT16, 2 * REGISTER_WORDS)
    if MULTIPLIES_BYTES:
        kind, name = ir.FunctionType(words, [words] * 3), "llvm.x86.avx512.vpdpbusd.512"
        function = cgutils.get_or_insert_function(builder.module, kind, name)
        return builder.call(function, [total, left, right])
    for shift in 0, 8:  # a Dask worker may lack what the caller has
        own, other = (builder.shl(builder.bitcast(x, shorts), shorts(shift)) for x in (left, right))
        halves = builder.lshr(own, shorts(8)), builder.ashr(other, shorts(8))
        total = _add_pairs(builder, total, *(builder.bitcast(half, words) for half in halves))
    return total


def add_products(builder: Any, in_bytes: bool, *vectors: Any) -> Any:
    """Emit a total plus, for each 32-bit lane, the dot product of what two vectors hold there.

    That is two int16 each, or else four uint8 and four int8.
    """
    lanes = vectors[0].type.count
    if lanes == REGISTER_WORDS:
        return (_add_quads if in_bytes else _add_pairs)(builder, *vectors)
    low, high = (
        add_products(builder, in_bytes, *(shuffle(builder, each, each, half) for each in vectors))
        for half in (range(lanes // 2), range(lanes // 2, lanes))
    )
    return shuffle(builder, low, high, range(lanes))


def _bit_cast(given: Any, wanted: Any) -> Any:
    """Return an intrinsic that converts a number to the type `given`, and reads it as `wanted`."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.bitcast(args[0], context.get_value_type(wanted))

    @intrinsic
    def cast(typing: Any, value: Any) -> Any:
        return wanted(given), emit

    return cast


as_float, as_word = _bit_cast(types.int32, types.float32), _bit_cast(types.float32, types.int32)
as_double, as_long = _bit_cast(types.int64, types.float64), _bit_cast(types.float64, types.int64)


@intrinsic
def lowest_bit(typing: Any, word: Any) -> Any:
    """Return the position of the lowest set bit of a non-zero word."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.cttz(args[0], cgutils.true_bit)

    return types.int64(types.int64), emit


@intrinsic
def highest_bit(typing: Any, word: Any) -> Any:
    """Return the position of the highest set bit of a non-zero word."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.sub(INT64(63), builder.ctlz(args[0], cgutils.true_bit))

    return types.int64(types.int64), emit


@intrinsic
def count_bits(typing: Any, word: Any) -> Any:
    return types.int64(types.int64), lambda _, builder, __, args: builder.ctpop(*args)


def _prefetch(builder: Any, address: Any) -> None:
    kind = ir.FunctionType(ir.VoidType(), [address.type, INT32, INT32, INT32])
    function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
    read, keep_close, data_cache = INT32(0), INT32(3), INT32(1)
    builder.call(function, [address, read, keep_close, data_cache])


@intrinsic
def prefetch(typing: Any, array: Any, index: Any) -> Any:
    """Start loading the cache line of a C-ordered array's element, counted flat."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        data, _ = array_parts(context, builder, signature.args[0], args[0])
        _prefetch(builder, builder.bitcast(builder.gep(data, [args[1]]), cgutils.voidptr_t))

    return types.none(array, types.intp), emit


@intrinsic
def fetch_and_add(typing: Any, words: Any, index: Any, step: Any) -> Any:
    """Add to an int64 that other processes add to, and return what it was."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        data, _ = array_parts(context, builder, signature.args[0], args[0])
        return builder.atomic_rmw("add", builder.gep(data, [args[1]]), args[2], "monotonic")

    return types.int64(words, types.intp, types.int64), emit


@intrinsic
def prefetch_address(typing: Any, address: Any) -> Any:
    """Start loading a cache line. An address that is not mapped does no harm."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        _prefetch(builder, builder.inttoptr(args[0], cgutils.voidptr_t))

    return types.none(types.intp), emit


def _array_at(element: Any) -> Any:
    kind = types.Array(element, 1, "C")

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        array, item = context.make_array(kind)(context, builder), INT64(element.bitwidth // 8)
        data = builder.inttoptr(args[0], array.data.type)
        context.populate_array(
            array, data=data, shape=[args[1]], strides=[item], itemsize=item, meminfo=None
        )
        return array._getvalue()

    return kind(types.intp, types.intp), emit


@intrinsic
def doubles_at(typing: Any, address: Any, length: Any) -> Any:
    """View memory as a float64 array."""
    return _array_at(types.float64)


@intrinsic
def longs_at(typing: Any, address: Any, length: Any) -> Any:
    """View memory as an int64 array."""
    return _array_at(types.int64)


@intrinsic
def singles_at(typing: Any, address: Any, length: Any) -> Any:
    """View memory as a float32 array."""
    return _array_at(types.float32)


@intrinsic
def marks_within(typing: Any, values: Any, at: Any, limit: Any, limits: Any, start: Any) -> Any:
    """Mark which 16 float64 from `at` are within `limit`, or within `limits` from `start` >= 0."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        def vector(index: int) -> Any:
            data, _ = array_parts(context, builder, signature.args[index], args[index])
            return load(builder, builder.gep(data, [args[index + 1]]), ir.VectorType(FLOAT64, 16))

        shared = splat(builder, args[2], 16)
        widest = cgutils.alloca_once_value(builder, shared)
        with builder.if_then(builder.icmp_signed(">=", args[4], INT64(0))):
            builder.store(call(builder, "maxnum", shared, vector(3)), widest)
        within = builder.fcmp_ordered("<=", vector(0), builder.load(widest))
        return builder.zext(builder.bitcast(within, INT16), INT64)

    return types.int64(values, types.intp, types.float64, limits, types.intp), emit


@intrinsic
def smallest(typing: Any, values: Any, count: Any) -> Any:
    """Return the least of `count` float64, a multiple of 16. None may be NaN."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        data, _ = array_parts(context, builder, signature.args[0], args[0])
        kind = ir.VectorType(FLOAT64, 16)
        best = cgutils.alloca_once_value(builder, kind(math.inf))
        with cgutils.for_range_slice(builder, INT64(0), args[1], INT64(16)) as (at, _):
            these = load(builder, builder.gep(data, [at]), kind)
            builder.store(call(builder, "minnum", builder.load(best), these), best)
        lanes = builder.load(best)
        for half in (8, 4, 2, 1):
            rotated = shuffle(builder, lanes, lanes, range(half, half + 16))
            lanes = call(builder, "minnum", lanes, rotated)
        return builder.extract_element(lanes, INT32(0))

    return types.float64(values, types.intp), emit


def _shifted(builder: Any, previous: Any, own: Any) -> Any:
    """Emit each lane's left neighbour, and keep `own` in the variable `previous`."""
    left = shuffle(
        builder, builder.load(previous), own, range(SORTED_STEP - 1, 2 * SORTED_STEP - 1)
    )
    builder.store(own, previous)
    return left


@intrinsic
def insert_sorted(typing: Any, table: Any, row: Any, key: Any) -> Any:
    """Put `key` into an ascending int64 row and drop the largest, without a branch on the data.

    Keys are compared as float64, which is one instruction: they must read as positive and normal.
    """

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        data, (_, length) = array_parts(context, builder, signature.args[0], args[0])
        start = builder.gep(data, [builder.mul(args[1], length)])
        keys = splat(builder, builder.bitcast(args[2], FLOAT64), SORTED_STEP)
        previous = cgutils.alloca_once_value(builder, keys)
        with cgutils.for_range_slice(builder, INT64(0), length, INT64(SORTED_STEP)) as (at, _):
            place = builder.gep(start, [at])
            own = load(builder, place, keys.type)
            moved = call(builder, "maxnum", _shifted(builder, previous, own), keys)
            store(builder, place, call(builder, "minnum", own, moved))

    return types.none(table, types.intp, types.int64), emit


@intrinsic
def insert_labelled(typing: Any, keys: Any, labels: Any, key: Any, label: Any, salt: Any) -> Any:
    """Likewise for float64 `keys` with int32 `labels`. Ties ascend by `label ^ salt`."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        rows = [array_parts(context, builder, signature.args[k], args[k]) for k in (0, 1)]
        *new, salt = (splat(builder, scalar, SORTED_STEP) for scalar in args[2:])
        previous = [cgutils.alloca_once_value(builder, vector) for vector in new]

        def follows(keys: Any, labels: Any) -> Any:
            by_label = builder.icmp_signed(">", *(builder.xor(x, salt) for x in (labels, new[1])))
            tied = builder.and_(builder.fcmp_ordered("==", keys, new[0]), by_label)
            return builder.or_(builder.fcmp_ordered(">", keys, new[0]), tied)

        with cgutils.for_range_slice(builder, INT64(0), rows[0][1][0], INT64(SORTED_STEP)) as loop:
            places = [builder.gep(data, [loop[0]]) for data, _ in rows]
            own = [load(builder, places[k], new[k].type) for k in (0, 1)]
            left = [_shifted(builder, previous[k], own[k]) for k in (0, 1)]
            moves, is_pushed = follows(*own), follows(*left)
            for k in 0, 1:
                taken = builder.select(is_pushed, left[k], new[k])
                store(builder, places[k], builder.select(moves, taken, own[k]))

    return types.none(keys, labels, types.float64, types.int32, types.int32), emit
