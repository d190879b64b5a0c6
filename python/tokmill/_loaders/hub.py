"""Tokenizers on the Hugging Face Hub.

A model's files can give different IDs, so one is passed over only if the Hub has said that it does not exist.
"""

import os

from .._cached import cached_property
from .._storage.offline import OFFLINE_REASON, is_offline
from ..core import Encoding
from .files import from_file
from .folder import CHAT_TEMPLATE_FILE, CONFIG_FILE, SPECIAL_TOKENS_FILE, TOKENIZER_FILES, VOCAB_BESIDE


def _status(error: BaseException) -> int | None:
    """Of the reply behind an error, if there was one. The Hub's client wraps some errors in another."""
    for link in (error, error.__cause__):
        if (response := getattr(link, "response", None)) is not None:
            return int(response.status_code)
    return None


class _Repository:
    def __init__(self, name: str, revision: str | None) -> None:
        self.name = name
        self.revision = revision
        # The first file that was fetched. Its folder in the cache has the name of its commit.
        self.first: str | None = None
        # Failed requests for files that an earlier 404 shows to be absent.
        self.excused: dict[str, Exception] = {}

    def fetch(self, file: str, *, offline_optional: bool = False) -> str | None:
        """The file's path in the cache, or None if the repository has no such file."""
        from huggingface_hub import hf_hub_download

        if self.first is not None and os.path.isfile(cached := self.beside_first(file)):
            return cached
        try:
            path = hf_hub_download(self.name, file, revision=self.revision, local_files_only=is_offline())
        except Exception as error:
            if self._is_absent(file, error):
                return None
            if offline_optional and _status(error) is None and self._is_offline:
                return None
            raise self._failure(file, error) from error
        if self.first is None:
            self.first = path
            # The earlier 404 may have been for an older commit than this file's.
            for other, failure in self.excused.items():
                if not self._was_absent(other):
                    raise self._failure(other, failure) from failure
        elif path != self.beside_first(file):
            raise ConnectionError(f"{self.name} changed before we could fetch its {file}: try again")
        return path

    def beside_first(self, file: str) -> str:
        return os.path.join(os.path.dirname(self.first or ""), file)

    def _is_absent(self, file: str, error: Exception) -> bool:
        """Raises `error` itself if it is about the whole repository, which its type and message say best."""
        from huggingface_hub import errors

        if isinstance(error, errors.RepositoryNotFoundError | errors.RevisionNotFoundError | errors.HFValidationError):
            raise error
        if _status(error) == 404:
            # The client first asks whether the file exists. A 404 after that is a download that failed.
            request = getattr(getattr(error, "response", None), "request", None)
            return request is None or bool(request.method == "HEAD")
        if not self._was_absent(file):
            return False
        self.excused[file] = error
        return True

    def _was_absent(self, file: str) -> bool:
        """The cache records each 404 under its commit."""
        from huggingface_hub import _CACHED_NO_EXIST, try_to_load_from_cache

        revision = self.revision if self.first is None else os.path.basename(os.path.dirname(self.first))
        return try_to_load_from_cache(self.name, file, revision=revision) is _CACHED_NO_EXIST

    @cached_property
    def _is_offline(self) -> bool:
        """Whether the Hub cannot be reached at all. One request with no reply does not show that."""
        from huggingface_hub import get_hf_file_metadata, hf_hub_url

        if is_offline():
            return True
        try:
            get_hf_file_metadata(hf_hub_url(self.name, CONFIG_FILE, revision=self.revision))
        except Exception as error:
            return _status(error) is None
        return False

    def _failure(self, file: str, error: Exception) -> OSError:
        reason = OFFLINE_REASON if is_offline() else error.__cause__ or error
        if status := _status(error):
            return ConnectionError(f"could not fetch {file} of {self.name}: the Hub answered {status}. {reason}")
        if isinstance(error, FileNotFoundError):
            return FileNotFoundError(f"{file} of {self.name} is not in the cache, and could not be fetched: {reason}")
        return ConnectionError(f"could not fetch {file} of {self.name}: {reason}")


def from_pretrained(repo: str, revision: str | None = None) -> Encoding:
    """The tokenizer of a model on the Hugging Face Hub, such as "google-t5/t5-small". Only its files are fetched."""
    if not isinstance(repo, str):
        raise TypeError(f"repo must be a str, not {type(repo).__name__}: from_file loads a path")
    if not isinstance(revision, str | None):
        raise TypeError(f"revision must be a str, not {type(revision).__name__}")
    try:
        import huggingface_hub  # noqa: F401
    except ImportError as error:
        raise ImportError('from_pretrained needs huggingface_hub: pip install "tokmill[hub]"') from error
    repository = _Repository(repo, revision)
    for file in TOKENIZER_FILES:
        if path := repository.fetch(file):
            break
    else:
        raise FileNotFoundError(f"found no tokenizer file in {repo}: it has none of {', '.join(TOKENIZER_FILES)}")
    if file in VOCAB_BESIDE:
        repository.fetch(VOCAB_BESIDE[file])
    has_config = repository.fetch(CONFIG_FILE) is not None
    # Most models lack these two, and many caches do not record that. They change no ID of a text, except that a
    # vocab.txt takes its special tokens from the first.
    repository.fetch(SPECIAL_TOKENS_FILE, offline_optional=has_config and file != "vocab.txt")
    repository.fetch(CHAT_TEMPLATE_FILE, offline_optional=has_config)
    encoding = from_file(path)
    encoding.name = repo
    return encoding
