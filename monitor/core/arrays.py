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
    """Compile with numba on the first call, and keep the signature for the type checker.

    The machine code is cached on disk. Where numba can write to none of its cache folders, each
    process compiles for itself. A shared temporary folder is no substitute: the cache holds
    pickles, so whoever can write to it can run code here.
    """
    options = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
    try:
        return cast(F, numba.njit(function, cache=True, **options))
    except RuntimeError:  # no writable cache folder
        return cast(F, numba.njit(function, **options))


def inlined(function: F) -> F:
    """Inline a function into the kernels that call it. It must allocate nothing.

    It counts no references to its arrays, and gets no wrapper for Python, so it compiles sooner.
    """
    return cast(F, register_jitable(forceinline=True, error_model="numpy", _nrt=False)(function))


@inlined
def rows_of(offsets: Ints, index: int) -> range:
    """One list's row numbers, unsigned, as numba checks each signed index for being negative."""
    return range(np.uint64(offsets[index]), np.uint64(offsets[index + 1]))
