"""Wildcards in the names of input files, which the shells of Windows leave to each program."""

import argparse
import os
from typing import Any

SHELL_EXPANDS = os.name != "nt"


class Expand(argparse.Action):
    """Stores an argument that is one file, or a list of them."""

    def __call__(self, parser: object, namespace: argparse.Namespace, values: Any, option: object = None) -> None:
        if isinstance(values, list):
            values = [path for pattern in values for path in self._matches(pattern)]
        elif values is not None:
            values = self._only_match(values)
        setattr(namespace, self.dest, values)

    def _only_match(self, pattern: str) -> str:
        paths = self._matches(pattern)
        if len(paths) > 1:
            raise argparse.ArgumentError(self, f"{pattern} matches {len(paths):,} files, and this command reads one")
        return paths[0]

    def _matches(self, pattern: str) -> list[str]:
        # No name on Windows has `*` or `?`, though a drive may: \\?\C:.
        if SHELL_EXPANDS or {"*", "?"}.isdisjoint(os.path.splitdrive(pattern)[1]):
            return [pattern]
        import glob

        # Brackets are common in names, and are no wildcards to cmd.exe.
        paths = sorted(glob.glob(pattern.replace("[", "[[]"), recursive=True))
        # `**` can match both a folder and its files, which would then be read twice.
        parents = {os.path.dirname(os.path.normpath(path)) for path in paths}
        paths = [path for path in paths if os.path.normpath(path) not in parents]
        if not paths:
            raise argparse.ArgumentError(self, f"no file matches {pattern}")
        # The name alone would mean standard input.
        return [os.path.join(os.curdir, path) if path == "-" else path for path in paths]
