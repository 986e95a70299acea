"""Tiles: small blocks of float32 that live in the CPU's vector registers.

A tile is `rows` by `vectors` registers of `LANES` floats each. The functions here can be called
only from a kernel; each one writes out LLVM instructions for every register of the tile. None of
them checks bounds, and none sums across lanes, so results do not depend on `LANES`.
"""

# Numba's helpers for writing LLVM have no annotations.
# mypy: allow-untyped-calls

from collections.abc import Callable, Sequence
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

from fedorbit.kernels.compiler import TARGET


def _lanes_and_registers(platform: str, features: Sequence[str]) -> tuple[int, int]:
    if "+avx512f" in features:
        return 16, 32
    if "+avx" in features:
        return 8, 16
    return 4, 16 if platform.startswith("x86") else 32


LANES, REGISTERS = _lanes_and_registers(TARGET[0], TARGET[2].split(","))
ACCUMULATORS = REGISTERS * 3 // 4
"""The registers that may hold running sums; the others hold their operands."""
CUT_OFF = 4
"""What `pool` gives, in place of a corner from 0 to 3, where ReLU lets no gradient through."""

_VECTOR = ir.VectorType(ir.FloatType(), LANES)
_BYTES = ir.VectorType(ir.IntType(8), LANES)
_LANE_NUMBERS = ir.VectorType(ir.IntType(32), LANES)

# What an intrinsic returns: its signature, and the function that writes its instructions.
Lowering = tuple[Any, Callable[..., Any]]
_operation: Callable[[Callable[..., Lowering]], Callable[..., Any]] = intrinsic(prefer_literal=True)


def cover(rows: int, floats: int, registers: int) -> tuple[int, int, int]:
    """How to cover `rows` by `floats` with equal tiles of at most `registers` vectors.

    Gives a tile's rows, which divide `rows`; its vectors; and `floats` rounded up to whole tiles.
    """
    vectors = -(-floats // LANES)
    tiles_across = -(-vectors // registers)
    tile_vectors = -(-vectors // tiles_across)
    tile_rows = max(n for n in range(1, registers // tile_vectors + 1) if rows % n == 0)
    return tile_rows, tile_vectors, tiles_across * tile_vectors * LANES


class Tile(types.Type):
    """Numba's type for a tile."""

    def __init__(self, rows: int, vectors: int) -> None:
        self.rows, self.vectors = rows, vectors
        self.places = [(row, vector) for row in range(rows) for vector in range(vectors)]
        super().__init__(f"Tile({rows}, {vectors})")


@register_model(Tile)
class _TileModel(models.PrimitiveModel):
    def __init__(self, manager: Any, tile: Tile) -> None:
        super().__init__(manager, tile, ir.ArrayType(_VECTOR, len(tile.places)))


@_operation
def flat(_: Any, array: Any) -> Lowering:
    """A pointer to the array's first element. Indexing it skips the test for negative indices."""

    def emit(context: Any, builder: Any, _: Any, given: Any) -> Any:
        return context.make_array(array)(context, builder, given[0]).data

    return types.CPointer(array.dtype)(array), emit


@_operation
def zeros(_: Any, rows: Any, vectors: Any) -> Lowering:
    """A tile of zeros."""
    tile = Tile(rows.literal_value, vectors.literal_value)
    return tile(rows, vectors), lambda context, *_: context.get_constant_null(tile)


@_operation
def load(_: Any, pointer: Any, start: Any, stride: Any, rows: Any, vectors: Any) -> Lowering:
    """The tile whose row `r` begins at `pointer[start + r * stride]`."""
    tile = Tile(rows.literal_value, vectors.literal_value)

    def emit(_: Any, builder: Any, __: Any, given: Any) -> Any:
        addresses = _addresses(builder, tile, given)
        return cgutils.pack_array(builder, [builder.load(at, align=4) for at in addresses])

    return tile(pointer, types.intp, types.intp, rows, vectors), emit


@_operation
def store(_: Any, pointer: Any, start: Any, stride: Any, tile: Any) -> Lowering:
    """The reverse of `load`. A pointer to uint8 takes a tile of small whole numbers."""
    as_bytes = pointer.dtype == types.uint8

    def emit(_: Any, builder: Any, __: Any, given: Any) -> None:
        addresses = _addresses(builder, tile, given, _BYTES if as_bytes else _VECTOR)
        for at, vector in zip(addresses, cgutils.unpack_tuple(builder, given[3]), strict=True):
            if as_bytes:
                vector = builder.trunc(builder.fptosi(vector, _LANE_NUMBERS), _BYTES)
            builder.store(vector, at, align=1)

    return types.void(pointer, types.intp, types.intp, tile), emit


@_operation
def add_to(_: Any, pointer: Any, start: Any, stride: Any, tile: Any) -> Lowering:
    """Like `store`, but adds to what is there. Rows may overlap."""

    def emit(_: Any, builder: Any, __: Any, given: Any) -> None:
        addresses = _addresses(builder, tile, given)
        for at, vector in zip(addresses, cgutils.unpack_tuple(builder, given[3]), strict=True):
            builder.store(builder.fadd(builder.load(at, align=4), vector), at, align=4)

    return types.void(pointer, types.intp, types.intp, tile), emit


@_operation
def spread(_: Any, pointer: Any, start: Any, stride: Any, last: Any, rows: Any) -> Lowering:
    """A tile one vector wide, with `pointer[start + min(r, last) * stride]` all along row `r`."""

    def emit(_: Any, builder: Any, __: Any, given: Any) -> Any:
        base, first, step, last_row = given[:4]
        vectors = []
        for row in map(first.type, range(rows.literal_value)):
            row = builder.select(builder.icmp_signed("<", row, last_row), row, last_row)
            at = builder.gep(builder.gep(base, [builder.mul(row, step)]), [first])
            vectors.append(_repeated(builder, builder.load(at)))
        return cgutils.pack_array(builder, vectors)

    return Tile(rows.literal_value, 1)(pointer, types.intp, types.intp, types.intp, rows), emit


@_operation
def add_product(_: Any, total: Any, left: Any, right: Any) -> Lowering:
    """`total + left * right`. A factor with one row, or one vector, is repeated to fit."""

    def emit(_: Any, builder: Any, __: Any, given: Any) -> Any:
        fused = cgutils.get_or_insert_function(
            builder.module, ir.FunctionType(_VECTOR, [_VECTOR] * 3), f"llvm.fmuladd.v{LANES}f32"
        )
        sums, lefts, rights = (cgutils.unpack_tuple(builder, tile) for tile in given)
        for index, (row, vector) in enumerate(total.places):
            factors = [
                registers[row % tile.rows * tile.vectors + vector % tile.vectors]
                for tile, registers in ((left, lefts), (right, rights))
            ]
            sums[index] = builder.call(fused, [*factors, sums[index]])
        return cgutils.pack_array(builder, sums)

    return total(total, left, right), emit


@_operation
def trimmed(_: Any, tile: Any, floats: Any) -> Lowering:
    """The tile with zeros after the first `floats` of each row."""

    def emit(_: Any, builder: Any, __: Any, given: Any) -> Any:
        limit = _repeated(builder, given[1])
        vectors = cgutils.unpack_tuple(builder, given[0])
        for index, (_, vector) in enumerate(tile.places):
            columns = limit.type([vector * LANES + lane for lane in range(LANES)])
            kept = builder.icmp_signed("<", columns, limit)
            vectors[index] = builder.select(kept, vectors[index], _filled(0))
        return cgutils.pack_array(builder, vectors)

    return tile(tile, types.int32), emit


@_operation
def pool(_: Any, corners: Any) -> Lowering:
    """ReLU of the greatest of four tiles, and which of them it was, or `CUT_OFF`.

    As in torch, the first of equals wins and a NaN beats everything before it.
    """
    pair = types.UniTuple(corners.dtype, 2)

    def emit(context: Any, builder: Any, _: Any, given: Any) -> Any:
        tiles = cgutils.unpack_tuple(builder, given[0])
        values, winners = [], []
        for rivals in zip(*(cgutils.unpack_tuple(builder, tile) for tile in tiles), strict=True):
            best, winner = _filled(0), _filled(CUT_OFF)
            for corner, rival in enumerate(rivals):
                wins = builder.or_(
                    builder.fcmp_ordered(">", rival, best),
                    builder.fcmp_unordered("uno", rival, rival),
                )
                best = builder.select(wins, rival, best)
                winner = builder.select(wins, _filled(corner), winner)
            values.append(best)
            winners.append(winner)
        results = [cgutils.pack_array(builder, tile) for tile in (values, winners)]
        return context.make_tuple(builder, pair, results)

    return pair(corners), emit


@_operation
def transposed(_: Any, square: Any) -> Lowering:
    """The transpose of a tile of `LANES` rows by one vector."""
    half = LANES // 2
    zips = [
        _LANE_NUMBERS([first + lane // 2 + lane % 2 * LANES for lane in range(LANES)])
        for first in (0, half)
    ]

    def emit(_: Any, builder: Any, __: Any, given: Any) -> Any:
        rows = cgutils.unpack_tuple(builder, given[0])
        for _stage in range(half.bit_length()):
            pairs = zip(rows[:half], rows[half:], strict=True)
            rows = [builder.shuffle_vector(*pair, order) for pair in pairs for order in zips]
        return cgutils.pack_array(builder, rows)

    return square(square), emit


def _filled(number: int) -> Any:
    return _VECTOR([float(number)] * LANES)


def _repeated(builder: Any, scalar: Any) -> Any:
    blank = ir.VectorType(scalar.type, LANES)(None)
    vector = builder.insert_element(blank, scalar, ir.IntType(32)(0))
    return builder.shuffle_vector(vector, vector, _LANE_NUMBERS(None))


def _addresses(builder: Any, tile: Tile, given: Any, register: Any = _VECTOR) -> list[Any]:
    base, start, stride = given[:3]
    first = builder.gep(base, [start])
    offsets = [
        builder.add(builder.mul(stride, stride.type(row)), stride.type(vector * LANES))
        for row, vector in tile.places
    ]
    return [builder.bitcast(builder.gep(first, [at]), register.as_pointer()) for at in offsets]
