"""The innermost loop of `nearest_row`, in vectors. Numba's own would not keep it in registers."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

LEAF = 64
_FLOATS, _INTS = ir.VectorType(ir.FloatType(), LEAF), ir.VectorType(ir.IntType(32), LEAF)
# Type checkers cannot tell that an intrinsic is called without its first argument.
_intrinsic: Any = intrinsic


@_intrinsic
def nearest_of(_: Any, queries: Any, points: Any, count: Any, found: Any) -> Any:
    """For each of `LEAF` queries, put in `found` which of the first `count` points is nearest.

    Queries and points are C-ordered float32, axes by points, and `found` is int32.
    """
    return types.void(queries, points, types.intp, found), _emit


def _emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
    queries, points, found = (
        context.make_array(signature.args[at])(context, builder, arguments[at]) for at in (0, 1, 3)
    )
    axes, stride = cgutils.unpack_tuple(builder, points.shape)
    along = builder.bitcast(queries.data, _FLOATS.as_pointer())

    def repeated(value: Any, kind: Any) -> Any:
        first = builder.insert_element(kind(None), value, ir.IntType(32)(0))
        return builder.shuffle_vector(first, first, _INTS(None))

    best = cgutils.alloca_once_value(builder, _FLOATS([float("inf")] * LEAF))
    nearest = cgutils.alloca_once_value(builder, _INTS(None))
    with cgutils.for_range(builder, arguments[2]) as point:
        squares = cgutils.alloca_once_value(builder, _FLOATS(None))
        with cgutils.for_range(builder, axes) as axis:
            at = builder.add(builder.mul(axis.index, stride), point.index)
            gap = builder.fsub(
                builder.load(builder.gep(along, [axis.index]), align=4),
                repeated(builder.load(builder.gep(points.data, [at])), _FLOATS),
            )
            square = builder.fmul(gap, gap, flags=["contract"])
            builder.store(builder.fadd(builder.load(squares), square, flags=["contract"]), squares)
        is_nearer = builder.fcmp_ordered("<", builder.load(squares), builder.load(best))
        number = repeated(builder.trunc(point.index, ir.IntType(32)), _INTS)
        for held, new in (best, builder.load(squares)), (nearest, number):
            builder.store(builder.select(is_nearer, new, builder.load(held)), held)
    builder.store(builder.load(nearest), builder.bitcast(found.data, _INTS.as_pointer()), align=4)
