"""Tokenizers on the Hugging Face Hub.

A model's files can give different IDs, so one is passed over only if the Hub has said that it does not exist.
"""

from __future__ import annotations

import os

from .._cached import cached_property
from .._storage import Path
from .._storage.offline import OFFLINE_REASON, is_offline
from ..core import Encoding
from .config import (
    ADDED_TOKENS_FILE,
    CONFIG_FILE,
    MODEL_CONFIG_FILE,
    PROCESSOR_TEMPLATE_FILE,
    SPECIAL_TOKENS_FILE,
    TEMPLATE_FILE,
    TEMPLATES_FOLDER,
    class_of,
)
from .files import from_file
from .folder import SELF_CONTAINED_FILES, TOKENIZER_FILES, VOCAB_BESIDE, Folder

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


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

    def fetch_object(self, file: str) -> dict[str, Any]:
        path = self.fetch(file)
        return Folder(os.path.dirname(path)).read_object(file) if path else {}

    def listed_in(self, folder: str) -> list[str]:
        """The files in one of its folders. Empty if the Hub does not say, which offline or on a mirror is no error."""
        from huggingface_hub import HfApi

        if is_offline():
            return []
        try:
            return [entry.path for entry in HfApi().list_repo_tree(self.name, folder, revision=self._commit())]
        except Exception:
            return []

    def beside_first(self, file: str) -> str:
        return os.path.join(os.path.dirname(self.first or ""), *file.split("/"))

    def _commit(self) -> str | None:
        return self.revision if self.first is None else os.path.basename(os.path.dirname(self.first))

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

        return try_to_load_from_cache(self.name, file, revision=self._commit()) is _CACHED_NO_EXIST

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


def _fetch_tokenizer(repository: _Repository) -> str:
    """The name of the file that holds it. The config is fetched too."""
    for file in SELF_CONTAINED_FILES:
        if repository.fetch(file):
            repository.fetch(CONFIG_FILE)
            return file
    settings = repository.fetch_object(CONFIG_FILE)
    _, kind = class_of(settings, repository.fetch_object(MODEL_CONFIG_FILE))
    others = [file for file in TOKENIZER_FILES if file not in SELF_CONTAINED_FILES]
    for file in sorted(others, key=lambda file: kind is None or file != kind.file):
        if repository.fetch(file):
            if file in VOCAB_BESIDE:
                repository.fetch(VOCAB_BESIDE[file])
            return file
    raise FileNotFoundError(
        f"found no tokenizer file in {repository.name}: it has none of {', '.join(TOKENIZER_FILES)}. "
        "For a GGUF model, download the file and pass its path"
    )


def _fetch_beside(repository: _Repository, file: str) -> None:
    """The other files that `Config` reads. Most models lack them, and many caches do not record that."""
    has_config = os.path.isfile(repository.beside_first(CONFIG_FILE))
    settings = Folder(repository.beside_first("")).read_object(CONFIG_FILE)
    if settings.get("added_tokens_decoder") is None:
        for name in (SPECIAL_TOKENS_FILE, ADDED_TOKENS_FILE):
            # transformers saves their tokens in a tokenizer.json too.
            repository.fetch(name, offline_optional=has_config and file in SELF_CONTAINED_FILES)
    # A request can get this one without naming it, so it must not be missed where a mirror lists no folders.
    names = (TEMPLATE_FILE, f"{TEMPLATES_FOLDER}/tool_use.jinja")
    found = [repository.fetch(name, offline_optional=has_config) for name in names]
    if any(found):
        for name in repository.listed_in(TEMPLATES_FOLDER):
            if name.endswith(".jinja"):
                repository.fetch(name)
    elif not settings.get("chat_template"):
        repository.fetch(PROCESSOR_TEMPLATE_FILE, offline_optional=has_config)


def from_pretrained(repo: Path, revision: str | None = None) -> Encoding:
    """The tokenizer of a model on the Hugging Face Hub, such as "google-t5/t5-small", or of a model's folder.

    Only the tokenizer's files are fetched.
    """
    if not isinstance(repo, str | os.PathLike):
        raise TypeError(f"repo must be a str or a folder's path, not {type(repo).__name__}")
    if not isinstance(revision, str | None):
        raise TypeError(f"revision must be a str, not {type(revision).__name__}")
    if not isinstance(repo, str) or os.path.isdir(repo) or os.path.isabs(repo) or repo.startswith("."):
        if revision is not None:
            raise ValueError(f"{repo} is a path, so revision= does not apply")
        return from_file(repo)
    try:
        import huggingface_hub  # noqa: F401
    except ImportError as error:
        raise ImportError('from_pretrained needs huggingface_hub: pip install "tokmill[hub]"') from error
    repository = _Repository(repo, revision)
    _fetch_beside(repository, _fetch_tokenizer(repository))
    encoding = from_file(os.path.dirname(repository.beside_first(CONFIG_FILE)))
    encoding.name = repo
    return encoding
