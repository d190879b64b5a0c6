"""Points a README's relative links and pictures at one commit on GitHub, since a package index has no other file."""

import argparse
import re
from pathlib import Path

# Code comes first, and is left alone. The target of a link is relative unless it has a scheme or is only an anchor.
CODE_OR_LINK = re.compile(r"(?ms)^```.*?^```|`[^`\n]*`|\]\((?!\w+:|#)(?P<target>[^)\s]+)\)")
PICTURES = (".gif", ".jpg", ".png", ".svg")


def pin(markdown: str, repository: str, commit: str) -> str:
    def pinned(found: re.Match[str]) -> str:
        target = found["target"]
        if target is None:
            return found[0]
        if target.endswith(PICTURES):
            return f"](https://raw.githubusercontent.com/{repository}/{commit}/{target})"
        return f"](https://github.com/{repository}/blob/{commit}/{target})"

    return CODE_OR_LINK.sub(pinned, markdown)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("repository", metavar="OWNER/NAME")
    parser.add_argument("commit")
    parser.add_argument("readme", type=Path, help="rewritten in place")
    args = parser.parse_args()
    args.readme.write_bytes(pin(args.readme.read_bytes().decode(), args.repository, args.commit).encode())


if __name__ == "__main__":
    main()
