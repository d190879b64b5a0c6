"""Where files are kept, and how they are written and downloaded."""

import os
from contextlib import suppress

from ._native import sha1

# Seconds with no progress after which a download fails.
TIMEOUT = 30
MAX_FILE_SIZE = 1 << 30


def own_cache(name: str) -> str | None:
    """A file's path in our cache. An empty TOKMILL_CACHE_DIR turns the cache off."""
    home = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    folder = os.environ.get("TOKMILL_CACHE_DIR", os.path.join(home, "tokmill"))
    return os.path.join(folder, name) if folder else None


def tiktoken_cache(url: str) -> str | None:
    """Where tiktoken keeps a download. Libraries change the variables at run time, so they are read each time."""
    folder = os.environ.get("TIKTOKEN_CACHE_DIR", os.environ.get("DATA_GYM_CACHE_DIR"))
    if folder is None:
        import tempfile

        folder = os.path.join(tempfile.gettempdir(), "data-gym-cache")
    return os.path.join(folder, sha1(url.encode())) if folder else None


def read_if_there(path: str | None) -> bytes | None:
    with suppress(OSError), open(path or "", "rb") as file:
        return file.read()
    return None


def write_whole(path: str | os.PathLike[str], data: bytes) -> None:
    """Readers see the old file or the new one, and never a part."""
    partial = f"{os.fspath(path)}.{os.urandom(6).hex()}.tmp"
    try:
        with open(partial, "xb") as file:
            file.write(data)
        os.replace(partial, path)
    finally:
        with suppress(OSError):
            os.remove(partial)


def keep_in_cache(path: str | None, data: bytes | None) -> None:
    """A cache that is read-only or full is no error."""
    if path and data:
        with suppress(OSError):
            os.makedirs(os.path.dirname(path), exist_ok=True)
            write_whole(path, data)


def download(url: str) -> bytes:
    """Uses the proxies of the environment and the certificates of the system."""
    import http.client
    import urllib.error
    import urllib.request

    try:
        with urllib.request.build_opener().open(url, timeout=TIMEOUT) as response:
            # Reading would allocate whatever length is claimed.
            if (response.length or 0) > MAX_FILE_SIZE:
                raise ValueError(f"{url} is over 1 GiB, which no tokenizer file is")
            return bytes(response.read())
    except (OSError, http.client.HTTPException) as error:
        # It holds the response, and with it the connection.
        if isinstance(error, urllib.error.HTTPError):
            error.close()
        raise ConnectionError(f"could not download {url}: {error}") from error
