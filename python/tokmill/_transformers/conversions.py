"""transformers' own conversions of lists of IDs, which take longer than our encoding and decoding."""

from functools import wraps
from typing import Any

from transformers import tokenization_utils_base
from transformers.utils import is_torch_available

from .._native import table_of
from .row import Row


def _tabulate(batch: Any, tensor_type: object) -> None:
    """Turns the plain tables into arrays, which transformers keeps for NumPy and copies for PyTorch."""
    for_numpy = tensor_type == "np"
    if not (for_numpy or (tensor_type == "pt" and is_torch_available())):
        return
    for key, value in batch.data.items():
        table = table_of(value)
        if table is not None:
            # As from a list, the array has NumPy's default integers and owns its memory.
            batch.data[key] = table.astype(int) if for_numpy else table


def convert_rows_quickly() -> None:
    """transformers makes the batch and converts it in one step, so this wraps the class. It acts only on our rows."""
    batch_class = tokenization_utils_base.BatchEncoding
    convert = batch_class.convert_to_tensors

    @wraps(convert)
    def convert_to_tensors(self: Any, tensor_type: object = None, prepend_batch_axis: bool = False) -> Any:
        if tensor_type is not None and not prepend_batch_axis:
            rows = getattr(self, "encodings", None)
            if type(rows) is list and rows and type(rows[0]) is Row:
                _tabulate(self, tensor_type)
        return convert(self, tensor_type, prepend_batch_axis)

    batch_class.convert_to_tensors = convert_to_tensors


def copy_lists_quickly() -> None:
    """`decode` starts with `to_py_obj`, which tests each ID in Python only to return a copy of a list of `int`s."""
    convert = tokenization_utils_base.to_py_obj

    @wraps(convert)
    def to_py_obj(obj: Any) -> Any:
        kinds = set(map(type, obj)) if type(obj) is list else None
        if kinds == {int}:
            return obj.copy()
        return list(map(to_py_obj, obj)) if kinds == {list} else convert(obj)

    tokenization_utils_base.to_py_obj = to_py_obj
