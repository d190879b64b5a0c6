"""Where images of compiled tables are kept, and how many."""

import os

from .._native import LARGEST_IMAGE, Spec
from .cache import own_cache

# What a release wheel brings.
BUNDLE = os.path.join(os.path.dirname(os.path.dirname(__file__)), "vocab")
# The most bytes of images in the cache.
MAX_TOTAL_SIZE = LARGEST_IMAGE
# Windows can neither replace nor delete a read-only file. It also lets nobody write to a file that we have mapped.
MODE = 0o666 if os.name == "nt" else 0o444


def image_folders() -> list[tuple[str, bool]]:
    """Where to look for an image, and whether that is part of the package. With none, a load need not hash its file."""
    folders = [(BUNDLE, True)] if os.path.isdir(BUNDLE) else []
    if cache := own_cache(""):
        folders.append((cache, False))
    return folders


def keep_image(spec: Spec, *, is_public: bool) -> None:
    """Compiles a spec that was read from its file, for the next start. A cache that is read-only or full is no error.

    An image holds the whole vocabulary, so other users may read it only if that `is_public`.
    """
    folder = own_cache("")
    if not folder or not spec.lacks_image:
        return
    from contextlib import suppress

    with suppress(OSError):
        os.makedirs(folder, exist_ok=True)
        if os.access(folder, os.W_OK) and (image := spec.make_image()):
            name, content = image
            if len(content) <= MAX_TOTAL_SIZE:
                write_image(os.path.join(folder, name), content, MODE if is_public else MODE & 0o700)
                _prune(folder)


def write_image(path: str, content: bytes, mode: int = MODE) -> None:
    """Never in place, and read-only: other processes may have the old file mapped."""
    from .in_use import replace
    from .write import staged

    with staged(path, content, mode=mode) as temporary:
        replace(temporary, path, is_cache=True)


def _prune(folder: str) -> None:
    """Deletes the images that were used longest ago, and in their turn what killed writers left."""
    import re
    from contextlib import suppress

    files = []
    for name in os.listdir(folder):
        if re.fullmatch(r"[0-9a-f]{32}\.tables|\.tokmill-[0-9a-f]{12}\.tmp", name):
            path = os.path.join(folder, name)
            # Another process may be pruning too.
            with suppress(OSError):
                status = os.lstat(path)
                files.append((max(status.st_atime_ns, status.st_mtime_ns), status.st_size, path))
    total = 0
    for _, size, path in sorted(files, reverse=True):
        total += size
        if total > MAX_TOTAL_SIZE:
            # On Windows one that is mapped may stay, until a later turn.
            with suppress(OSError):
                os.remove(path)
