"""For `return_tensors`, NumPy and PyTorch read lists of IDs more slowly than we tokenize their text."""

from functools import wraps
from typing import Any

from transformers.tokenization_utils_base import BatchEncoding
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
    batch_class: Any = BatchEncoding
    convert = batch_class.convert_to_tensors

    @wraps(convert)
    def convert_to_tensors(self: Any, tensor_type: object = None, prepend_batch_axis: bool = False) -> Any:
        if tensor_type is not None and not prepend_batch_axis:
            rows = getattr(self, "encodings", None)
            if type(rows) is list and rows and type(rows[0]) is Row:
                _tabulate(self, tensor_type)
        return convert(self, tensor_type, prepend_batch_axis)

    batch_class.convert_to_tensors = convert_to_tensors
