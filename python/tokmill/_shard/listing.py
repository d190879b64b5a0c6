"""Finds the input files that a job's paths and globs reach."""

import errno
import os
import re
import stat
from collections import Counter
from collections.abc import Iterator

from .inputs import Inputs
from .manifest import holds_job
from .names import is_ours

ENDINGS = {".jsonl": "jsonl", ".ndjson": "jsonl", ".json": "jsonl", ".parquet": "parquet", ".txt": "text"}
# In a folder of data, such a file is more likely to describe the corpus than to be part of it.
ENDINGS_IF_NAMED = {**ENDINGS, ".md": "text", ".rst": "text"}
COMPRESSED = (".gz", ".gzip", ".zst", ".zstd")
KNOWN = f"{', '.join(ENDINGS)}, with or without .gz or .zst"
REMEDY = "to read other files, set the input format (--input-format)"

# What Spark, Hadoop, Hive and Delta Lake keep beside their data. Other names may start with "_" and be data.
BOOKKEEPING = re.compile(
    r"_(SUCCESS|temporary|delta_log|change_data|spark_metadata|metadata|common_metadata)"
    r"|_(started|committed)_(vacuum)?\d+|_(task_)?tmp\..*|.*_\$folder\$"
)
# With these the data beside them may not be what the user expects, so they get a warning.
TELLING = {
    "_temporary": "for being the output of an unfinished job",
    "_delta_log": "for being a Delta table's log: every file of the table is read, even one that the log has removed",
}


class Listing:
    """The files in the order of `patterns`, and within each in the order of names. Nothing in `out` is an input.

    With `takes_all`, bookkeeping, other jobs' shards and files that were reached before are inputs too. That is how
    version 0.1.0 listed them, and its jobs must still finish.
    """

    def __init__(self, patterns: list[str], out: str, format: str | None, *, takes_all: bool = False) -> None:
        self.inputs = Inputs()
        # Whether `takes_all` might give other inputs.
        self.is_thinned = False
        self._patterns = patterns
        self._out = os.path.realpath(out)
        self._format = format
        self._takes_all = takes_all
        self._first_left_out: dict[str, str] = {}
        self._left_out: Counter[str] = Counter()
        self._named_unfinished: str | None = None
        self._without_data: str | None = None
        written = _files_of_job(self._out)
        read: set[int | str] = set()
        for pattern in patterns:
            for path, chosen in self._files(pattern):
                status = os.stat(path)
                if not stat.S_ISREG(status.st_mode):
                    raise ValueError(f"{path} is a pipe or a device, from which a run could not resume: name a file")
                identity = _identity(path, status)
                if identity in written:
                    raise ValueError(f"the input {path} is among the files written in {out}: choose another folder")
                if identity in read and not takes_all:
                    self.is_thinned = True
                    self._leave_out(path, "for being reached a second time: each file is read once")
                else:
                    read.add(identity)
                    self.inputs.add_file(path, chosen)

    def with_all(self) -> "Listing":
        return Listing(self._patterns, self._out, self._format, takes_all=True)

    def check(self) -> None:
        """Not part of listing, because a job of 0.1.0 may have found files where there are none to read today."""
        if self._without_data:
            raise ValueError(" ".join([f"{self._without_data} has no data.", *self.warnings()]))

    def warnings(self) -> Iterator[str]:
        if self._takes_all:
            yield "this job lists a file twice, or one that is not data, and keeps its list: a new job would not"
        for reason, count in self._left_out.items():
            more = f" and {count - 1:,} more" if count > 1 else ""
            yield f"left out {self._first_left_out[reason]}{more}, {reason}"
        if self._named_unfinished:
            yield f"{self._named_unfinished} is read because it was named, but _temporary holds an unfinished job"

    def _leave_out(self, path: str, reason: str) -> None:
        self._first_left_out.setdefault(reason, path)
        self._left_out[reason] += 1

    def _files(self, pattern: str) -> Iterator[tuple[str, str]]:
        """The files of one pattern that have a format, and that format."""
        if "_temporary" in _parts(pattern) and not self._named_unfinished:
            self._named_unfinished = pattern
        # A dict, because `**` matches both a folder and its files.
        files: dict[str, str | None] = {}
        walked = {self._out}
        for match in self._matches(pattern):
            if os.path.isdir(match):
                for path in self._walk(match, walked):
                    files[path] = self._format or _format_of(path, ENDINGS)
            else:
                files[match] = self._format or _format_of(match, ENDINGS_IF_NAMED)
        if not any(files.values()):
            self._refuse(pattern, files)
        for path, format in files.items():
            if format:
                yield path, format
            else:
                self._leave_out(path, f"for not ending in {KNOWN}")

    def _refuse(self, pattern: str, files: dict[str, str | None]) -> None:
        if pattern in files:
            raise ValueError(f"{pattern} does not end in {KNOWN}: {REMEDY}")
        if os.path.realpath(pattern) == self._out:
            raise ValueError(f"{pattern} is both an input and the output folder: choose another folder for the shards")
        if not self.is_thinned:
            raise ValueError(f"{pattern} has no file that ends in {KNOWN}: {REMEDY}")
        self._without_data = self._without_data or pattern

    def _matches(self, pattern: str) -> Iterator[str]:
        if os.path.lexists(pattern):
            yield pattern
            return
        import glob

        found = [path for path in glob.iglob(pattern, recursive=True) if not _is_within(path, self._out)]
        if not found:
            raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), pattern)
        # NUL sorts first, so a folder's files stay together, as in a walk.
        found.sort(key=lambda path: path.replace(os.sep, "\0"))
        spelled = _parts(pattern)
        for path in found:
            matched = [name for name in _parts(path) if name not in spelled]
            if self._is_data(path, matched):
                yield path

    def _walk(self, folder: str, walked: set[str]) -> Iterator[str]:
        """Follows links, but into no folder that is in `walked`."""
        real = os.path.realpath(folder)
        if real in walked:
            return
        walked.add(real)
        for name in sorted(os.listdir(folder)):
            path = os.path.join(folder, name)
            if name.startswith(".") or not self._is_data(path, [name]):
                continue
            if os.path.isdir(path):
                yield from self._walk(path, walked)
            else:
                yield path

    def _is_data(self, path: str, found_names: list[str]) -> bool:
        """`found_names` are the parts of `path` that the user did not spell out."""
        if self._takes_all:
            return True
        for name in found_names:
            if BOOKKEEPING.fullmatch(name):
                self.is_thinned = True
                if name in TELLING:
                    self._leave_out(path, TELLING[name])
                return False
        folder, name = os.path.split(path)
        if is_ours(name) and holds_job(folder):
            self.is_thinned = True
            self._leave_out(path, "for being the output of another shard job")
            return False
        return True


def _parts(path: str) -> list[str]:
    return os.path.normpath(path).split(os.sep)


def _is_within(path: str, real_folder: str) -> bool:
    return (os.path.realpath(path) + os.sep).startswith(real_folder + os.sep)


def _format_of(path: str, endings: dict[str, str]) -> str | None:
    stem, ending = os.path.splitext(path.lower())
    if ending in COMPRESSED:
        ending = os.path.splitext(stem)[1]
    return endings.get(ending)


def _identity(path: str, status: os.stat_result) -> int | str:
    """The same for every name of a file. Some network drives number no file."""
    if status.st_ino == 0:
        return os.path.normcase(os.path.realpath(path))
    return status.st_dev << 128 | status.st_ino


def _files_of_job(out: str) -> set[int | str]:
    """The identities of the files that a run in the folder `out` may replace or remove."""
    identities = set()
    for folder, folders, names in os.walk(out):
        if folder == out:
            folders[:] = filter(is_ours, folders)
            names = list(filter(is_ours, names))
        for name in names:
            path = os.path.join(folder, name)
            try:
                identities.add(_identity(path, os.stat(path)))
            except FileNotFoundError:
                # Another run has just renamed it.
                continue
    return identities
