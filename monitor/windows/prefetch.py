"""The processor's prefetch instruction, which numba doesn't offer.

docs/reference/performance.md gives what it saves.
"""

from typing import Any

from numba import types
from numba.core import cgutils
from numba.extending import intrinsic


@intrinsic  # type: ignore[untyped-decorator]
def prefetch(_: Any, matrix: Any, row: Any) -> Any:
    """In a kernel, prefetch(matrix, row) starts to load a row that will soon be written."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        array = context.make_array(matrix)(context, builder, arguments[0])
        indices = [arguments[1], context.get_constant(types.intp, 0)]
        cell = cgutils.get_item_pointer(context, builder, matrix, array, indices)
        for_writing, keep, data = (cgutils.int32_t(flag) for flag in (1, 3, 1))
        shape = cgutils.ir.FunctionType(
            cgutils.ir.VoidType(), [cgutils.voidptr_t, *[cgutils.int32_t] * 3]
        )
        function = cgutils.get_or_insert_function(builder.module, shape, "llvm.prefetch.p0")
        builder.call(function, [builder.bitcast(cell, cgutils.voidptr_t), for_writing, keep, data])

    return types.void(matrix, row), generate
