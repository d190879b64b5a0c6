"""Our cache and tiktoken's."""

import os

from .._native import sha1


def own_cache(name: str) -> str | None:
    """A file's path in our cache. There is none with an empty TOKMILL_CACHE_DIR, or with no home folder."""
    folder = os.environ.get("TOKMILL_CACHE_DIR")
    if folder is None:
        caches = os.environ.get("XDG_CACHE_HOME", "")
        # The XDG specification has a relative path ignored.
        if not os.path.isabs(caches):
            caches = os.path.join("~", ".cache")
        folder = os.path.join(caches, "tokmill")
    folder = os.path.expanduser(folder)
    # expanduser leaves the tilde in place when it finds no home.
    if not folder or folder.startswith("~"):
        return None
    return os.path.join(folder, name)


def tiktoken_cache(url: str) -> str | None:
    """Where tiktoken keeps a download. Libraries change the variables at run time, so they are read each time."""
    folder = os.environ.get("TIKTOKEN_CACHE_DIR", os.environ.get("DATA_GYM_CACHE_DIR"))
    if folder is None:
        import tempfile

        folder = os.path.join(tempfile.gettempdir(), "data-gym-cache")
    return os.path.join(folder, sha1(url.encode())) if folder else None


def read_if_there(path: str | None) -> bytes | None:
    if path is None:
        return None
    try:
        with open(path, "rb") as file:
            return file.read()
    except OSError:
        return None


def keep_in_cache(path: str | None, data: bytes | None) -> None:
    """A cache that is read-only or full is no error."""
    if not path or not data:
        return
    from contextlib import suppress

    from .in_use import replace
    from .write import staged

    with suppress(OSError):
        os.makedirs(os.path.dirname(path), exist_ok=True)
        # Not `write_files`, which follows links: other users can put one in a cache under the temporary folder.
        with staged(path, data) as temporary:
            replace(temporary, path, is_cache=True)
