"""The float32 values of 32 neighbouring cells as a single value inside kernels.

Sums then stay in registers, and every cell meets the very same instructions. BLAS is as quick,
but rounds a cell differently according to its place in the tile.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core.cgutils import get_or_insert_function
from numba.extending import intrinsic, models, register_model

from nichecraft.arrays import Floats

LANES = 32
_VECTOR = ir.VectorType(ir.FloatType(), LANES)
# Type checkers cannot tell that an intrinsic is called without its first argument.
_intrinsic: Any = intrinsic


def padded(values: Floats, multiple: int) -> Floats:
    """Rows of C-ordered float32, with zeros added to reach a multiple of so many cells."""
    rows, cells = values.shape
    if cells % multiple == 0:
        return np.require(values, np.float32, ["C", "W"])
    longer = np.zeros((rows, cells + -cells % multiple), dtype=np.float32)
    longer[:, :cells] = values
    return longer


class _LanesType(types.Type):
    pass


_LANES = _LanesType("lanes")


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _VECTOR)


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    array = context.make_array(signature.args[0])(context, builder, arguments[0])
    row = builder.mul(arguments[1], builder.extract_value(array.shape, 1))
    cell = builder.gep(array.data, [builder.add(row, arguments[2])])
    return builder.bitcast(cell, _VECTOR.as_pointer())


def _repeated(builder: Any, value: Any) -> Any:
    first = builder.insert_element(_VECTOR(None), value, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), LANES)(None))


@_intrinsic
def lanes_at(_: Any, values: Any, row: Any, cell: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, signature, arguments), align=4)

    return _LANES(values, types.intp, types.intp), emit


@_intrinsic
def store_lanes(_: Any, values: Any, row: Any, cell: Any, lanes: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[3], _address(context, builder, signature, arguments), align=4)

    return types.void(values, types.intp, types.intp, _LANES), emit


@_intrinsic
def in_every_lane(_: Any, value: Any) -> Any:
    return _LANES(types.float32), lambda _, builder, __, arguments: _repeated(builder, *arguments)


@_intrinsic
def plus_product(_: Any, total: Any, weight: Any, lanes: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        kind = ir.FunctionType(_VECTOR, [_VECTOR] * 3)
        function = get_or_insert_function(builder.module, kind, f"llvm.fmuladd.v{LANES}f32")
        total, weight, lanes = arguments
        return builder.call(function, [_repeated(builder, weight), lanes, total])

    return _LANES(_LANES, types.float32, _LANES), emit


@_intrinsic
def rectified(_: Any, lanes: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        zero = _VECTOR(None)
        return builder.select(builder.fcmp_ordered(">", arguments[0], zero), arguments[0], zero)

    return _LANES(_LANES), emit


def _comparison(symbol: str) -> Any:
    @_intrinsic
    def compare(_: Any, lanes: Any, value: Any) -> Any:
        """A bit for each lane, set if it passes."""

        def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            passes = builder.fcmp_ordered(symbol, arguments[0], _repeated(builder, arguments[1]))
            return builder.bitcast(passes, ir.IntType(LANES))

        return types.uint32(_LANES, types.float32), emit

    return compare


at_most, equal_to = _comparison("<="), _comparison("==")
