"""Tokenizers on the Hugging Face Hub."""

import os

from ..core import Encoding
from .files import from_file
from .folder import CHAT_TEMPLATE_FILE, CONFIG_FILES, TOKENIZER_FILES, VOCAB_BESIDE


def from_pretrained(repo: str, revision: str | None = None) -> Encoding:
    """The tokenizer of a model on the Hugging Face Hub, such as "google-t5/t5-small". Only its files are fetched."""
    try:
        from huggingface_hub import hf_hub_download
        from huggingface_hub.errors import EntryNotFoundError
    except ImportError as error:
        raise ImportError('from_pretrained needs huggingface_hub: pip install "tokmill[hub]"') from error
    failures = []

    def fetch(file: str) -> str | None:
        try:
            return hf_hub_download(repo, file, revision=revision)
        except EntryNotFoundError as error:
            failures.append(error)
            return None

    path = next(filter(None, map(fetch, TOKENIZER_FILES)), None)
    if path is None:
        raise FileNotFoundError(f"found no tokenizer file in {repo}: {failures[0]}") from failures[0]
    for file in filter(None, (*CONFIG_FILES, CHAT_TEMPLATE_FILE, VOCAB_BESIDE.get(os.path.basename(path)))):
        fetch(file)
    encoding = from_file(path)
    encoding.name = repo
    return encoding
