"""PyArrow, for what reads Parquet and so needs no NumPy."""

try:
    import pyarrow as pa
except ImportError as error:
    raise ImportError('Arrow columns and Parquet files need PyArrow: pip install "tokmill[arrow]"') from error

__all__ = ["pa"]
