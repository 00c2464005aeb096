"""Array types, and the decorator for compiled kernels."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.extending import register_jitable
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Bools = NDArray[np.bool_]
Hashes = NDArray[np.uint64]
Bytes = NDArray[np.uint8]

F = TypeVar("F", bound=Callable[..., Any])


def kernel(function: F) -> F:
    """Compile with numba, cached on disk, and keep the signature for the type checker."""
    compile_ = numba.njit(cache=True, nogil=True, error_model="numpy", no_cfunc_wrapper=True)
    return cast(F, compile_(function))


def inlined(function: F) -> F:
    """For a part of a kernel's inner loop, which only kernels call and which allocates nothing.

    It counts no references to its arrays, and gets no wrapper for Python, so it compiles sooner.
    """
    return cast(F, register_jitable(forceinline=True, error_model="numpy", _nrt=False)(function))


@inlined
def rows_of(offsets: Ints, index: int) -> range:
    """One list's rows. They are unsigned, as numba checks every signed index for being negative."""
    return range(np.uint64(offsets[index]), np.uint64(offsets[index + 1]))
