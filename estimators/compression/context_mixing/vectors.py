"""Arithmetic on short float32 rows as single vectors, which numba's loops do not achieve."""

from typing import Any

import numba
from llvmlite import ir
from numba.extending import intrinsic

WIDTH = 32

_ROW = ir.VectorType(ir.FloatType(), WIDTH)
_I32 = ir.IntType(32)


def _item(context: Any, builder: Any, kind: Any, array: Any, index: Any) -> Any:
    return builder.gep(context.make_array(kind)(context, builder, array).data, [index])


def _row(context: Any, builder: Any, kind: Any, array: Any, row: Any) -> Any:
    first = _item(context, builder, kind, array, builder.mul(row, row.type(WIDTH)))
    return builder.bitcast(first, _ROW.as_pointer())


def _picked(builder: Any, vector: Any, places: list[int]) -> Any:
    return builder.shuffle_vector(vector, vector, ir.VectorType(_I32, len(places))(places))


def _times(builder: Any, vector: Any, factor: Any) -> Any:
    one = builder.insert_element(_ROW(ir.Undefined), factor, _I32(0))
    return builder.fmul(vector, _picked(builder, one, [0] * WIDTH))


@intrinsic  # type: ignore[untyped-decorator]
def unpack_column(_: Any, pairs: Any, stride: Any, column: Any, factor: Any, rows: Any) -> Any:
    """rows[0] = factor × a column of uint32, each taken as two int16."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        array, step, index, scale, target = arguments
        packed = ir.VectorType(_I32, WIDTH // 2)(ir.Undefined)
        for i in range(WIDTH // 2):
            at = builder.add(index, builder.mul(step, step.type(i)))
            value = builder.load(_item(context, builder, pairs, array, at))
            packed = builder.insert_element(packed, value, _I32(i))
        values = builder.sitofp(builder.bitcast(packed, ir.VectorType(ir.IntType(16), WIDTH)), _ROW)
        place = _row(context, builder, rows, target, index.type(0))
        builder.store(_times(builder, values, scale), place, align=4)

    return numba.void(pairs, numba.int64, numba.int64, numba.float32, rows), emit


@intrinsic  # type: ignore[untyped-decorator]
def dot(_: Any, rows: Any, row: Any) -> Any:
    """rows[row] · rows[0], summed in a fixed order, so that every machine gets the same."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        array, index = arguments
        places = (_row(context, builder, rows, array, i) for i in (index, index.type(0)))
        sums = builder.fmul(*(builder.load(place, align=4) for place in places))
        while n := sums.type.count // 2:
            halves = (_picked(builder, sums, list(range(start, start + n))) for start in (0, n))
            sums = builder.fadd(*halves)
        return builder.extract_element(sums, _I32(0))

    return numba.float32(rows, numba.int64), emit


@intrinsic  # type: ignore[untyped-decorator]
def add_multiple(_: Any, rows: Any, row: Any, factor: Any) -> Any:
    """rows[row] += factor × rows[0]."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        array, index, scale = arguments
        target, source = (_row(context, builder, rows, array, i) for i in (index, index.type(0)))
        step = _times(builder, builder.load(source, align=4), scale)
        builder.store(builder.fadd(builder.load(target, align=4), step), target, align=4)

    return numba.void(rows, numba.int64, numba.float32), emit
