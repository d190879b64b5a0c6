"""Wraps the results of `encode_arrow` and `count_arrow` as PyArrow arrays, with no copy of the IDs."""

from typing import Any

from .._corpus.arrow import pa

try:
    import numpy as np
    from numpy.typing import NDArray
except ImportError as error:
    raise ImportError("Arrow results and Parquet shards need NumPy: pip install numpy") from error

__all__ = ["counts", "id_lists", "np", "numbers", "pa"]


def numbers(values: NDArray[np.integer], validity: Any = None) -> Any:
    """`pa.array` would import pandas."""
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), [validity, pa.py_buffer(values)])


def _validity(is_valid: NDArray[np.bool_]) -> Any:
    return None if is_valid.all() else pa.py_buffer(np.packbits(is_valid, bitorder="little"))


def id_lists(ids: NDArray[np.uint32], offsets: NDArray[np.int64], is_valid: NDArray[np.bool_]) -> Any:
    """`offsets` leaves out the rows that are null."""
    buffers = [_validity(is_valid), pa.py_buffer(offsets[np.concatenate([[0], is_valid.cumsum()])])]
    return pa.Array.from_buffers(pa.large_list(pa.uint32()), len(is_valid), buffers, children=[numbers(ids)])


def counts(of_valid: NDArray[np.int64], is_valid: NDArray[np.bool_]) -> Any:
    values = np.zeros(len(is_valid), np.int64)
    values[is_valid] = of_valid
    return numbers(values, _validity(is_valid))
