"""Encodings from files, folders, the Hugging Face Hub, or a name that could be any of them."""

from .._storage import Path
from .files import from_file, from_merges
from .hub import from_pretrained
from .names import resolve, without_provider

__all__ = ["Path", "from_file", "from_merges", "from_pretrained", "resolve", "without_provider"]
