"""Writes the licence texts of the crates that the native module links, on any platform, as those crates ship them."""

import argparse
import json
import subprocess
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).parents[1]
HEADING = """\
tokmill's native module is linked with the Rust crates below. Each text follows the names of the crates that ship it.
Where a crate offers a choice of licences, all are here. It is also linked with Rust's standard library, Copyright (c)
The Rust Project Contributors, under the Apache License 2.0, whose text is among them.
"""
# Files in subfolders count too: they are for what a crate has taken from others, such as Unicode's tables or zstd.
FILE_NAMES = ("licence", "license", "copyright", "notice")


def cargo(*arguments: str) -> str:
    return subprocess.check_output(["cargo", *arguments, "--quiet", "--locked"], cwd=ROOT, encoding="utf-8")


def linked_crates() -> Iterator[tuple[str, Path]]:
    """Each one's name and terms, and its folder. Our own are left out."""
    tree = cargo("tree", "--package=tokmill-python", "--edges=normal,no-proc-macro", "--target=all", "--prefix=none")
    linked = {tuple(line.split()[:2]) for line in tree.splitlines()}
    for crate in json.loads(cargo("metadata", "--format-version=1"))["packages"]:
        if crate["source"] and (crate["name"], f"v{crate['version']}") in linked:
            yield f"{crate['name']} {crate['version']} ({crate['license']})", Path(crate["manifest_path"]).parent


def licence_texts() -> str:
    users: dict[str, list[str]] = defaultdict(list)
    for crate, folder in linked_crates():
        named = (path for path in folder.rglob("*") if path.name.lower().startswith(FILE_NAMES))
        files = sorted(path for path in named if path.is_file() and path.suffix != ".rs")
        if not files:
            raise SystemExit(f"{crate} ships no licence text")
        for file in files:
            users[file.read_text(encoding="utf-8").strip("\n")].append(
                f"{crate}: {file.relative_to(folder).as_posix()}"
            )
    sections = ("\n".join(["=" * 80, *names, "-" * 80, text, ""]) for text, names in users.items())
    return "\n".join([HEADING, *sections])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tree", type=Path, nargs="?", default=ROOT, help="the source tree that gets LICENSE-CRATES")
    (parser.parse_args().tree / "LICENSE-CRATES").write_bytes(licence_texts().encode())


if __name__ == "__main__":
    main()
