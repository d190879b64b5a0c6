"""Writing files so that a failure leaves the old ones."""

import errno
import os
import stat
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress

from . import in_use


def status_of(path: str) -> os.stat_result | None:
    """Of the file that `path` leads to, if there is one."""
    try:
        return os.stat(path)
    except FileNotFoundError:
        return None


@contextmanager
def _errors_about(path: str) -> Iterator[None]:
    """The user knows the name that they gave, and not our temporary one."""
    try:
        yield
    except OSError as error:
        raise OSError(error.errno, error.strerror, path) from error


def _copy_permissions(old: os.stat_result, path: str) -> None:
    # Only root may give a file away, and some file systems have neither owners nor modes.
    if hasattr(os, "chown"):
        with suppress(OSError):
            os.chown(path, -1, old.st_gid)
            os.chown(path, old.st_uid, -1)
    with suppress(OSError):
        os.chmod(path, stat.S_IMODE(old.st_mode))


@contextmanager
def staged(target: str, data: bytes, old: os.stat_result | None = None, *, mode: int = 0o666) -> Iterator[str]:
    """A temporary file beside `target`, ready to be renamed. `old` is the status of a file that it is to replace."""
    temporary = os.path.join(os.path.dirname(target), f".tokmill-{os.urandom(6).hex()}.tmp")
    # The old file may be private, so nobody else may open the new one until it has that file's mode.
    mode = mode if old is None else 0o600
    try:
        with open(temporary, "xb", opener=lambda path, flags: os.open(path, flags, mode)) as file:
            file.write(data)
            if old is not None:
                file.flush()
                os.fsync(file.fileno())
                _copy_permissions(old, temporary)
        yield temporary
    finally:
        with suppress(OSError):
            in_use.remove(temporary)


class _Replacement:
    """New content for one path, written beside the file that the path leads to."""

    def __init__(self, path: str, data: bytes, cleanup: ExitStack, *, can_undo: bool) -> None:
        self.path = path
        self.target = os.path.realpath(path)
        self.backup: str | None = None
        with _errors_about(path):
            old = status_of(self.target)
            if old is not None:
                in_use.check_replaceable(self.target)
            self.temporary = cleanup.enter_context(staged(self.target, data, old))
            if can_undo and old is not None:
                with open(self.target, "rb") as file:
                    self.backup = cleanup.enter_context(staged(self.target, file.read(), old))

    def apply(self) -> None:
        with _errors_about(self.path):
            in_use.replace(self.temporary, self.target)

    def is_applied(self) -> bool:
        return not os.path.exists(self.temporary)

    def undo(self) -> None:
        if self.backup is None:
            in_use.remove(self.target)
        else:
            in_use.replace(self.backup, self.target)


def _is_stream(path: str) -> bool:
    """Whether it is a device or a pipe, such as /dev/stdout."""
    status = status_of(path)
    if status is not None and stat.S_ISDIR(status.st_mode):
        raise IsADirectoryError(errno.EISDIR, os.strerror(errno.EISDIR), path)
    return status is not None and not stat.S_ISREG(status.st_mode)


def write_files(contents: Mapping[str, bytes]) -> None:
    """Replaces all the files or none. Each keeps its mode, and a link stays a link. A stream is written to."""
    streams = [path for path in contents if _is_stream(path)]
    files = [path for path in contents if path not in streams]
    with ExitStack() as cleanup:
        replacements = [_Replacement(path, contents[path], cleanup, can_undo=path != files[-1]) for path in files]
        for path in streams:
            with open(path, "wb") as stream:
                stream.write(contents[path])
        try:
            for replacement in replacements:
                replacement.apply()
        except BaseException:
            # Ctrl-C can come just after a rename, so the disk is asked how far the work got.
            applied = [replacement for replacement in replacements if replacement.is_applied()]
            if applied != replacements:
                for replacement in applied:
                    replacement.undo()
            raise


def check_writable(path: str, *, makes_folders: bool) -> None:
    """Raises what writing to `path` would, as far as that can be known, and leaves nothing behind."""
    if _is_stream(path):
        if not os.access(path, os.W_OK):
            raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), path)
        return
    if not os.path.basename(path):
        raise IsADirectoryError(errno.EISDIR, os.strerror(errno.EISDIR), path)
    first_new = os.path.realpath(path)
    if makes_folders and not os.path.islink(path):
        # On Windows even the root may be missing, and it is its own parent.
        while (parent := os.path.dirname(first_new)) != first_new and not os.path.exists(parent):
            first_new = parent
    with _errors_about(path), staged(first_new, b"\n"):
        if os.path.exists(first_new):
            in_use.check_replaceable(first_new)
