"""The examples in the README and under docs/. `python manual.py PAGE` runs a page's Python."""

import doctest
import re
import sys
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).parents[1]
PAGES = ["README.md", *sorted(f"docs/{page.name}" for page in ROOT.glob("docs/*.md"))]
PYTHON = ("python", "pycon")
# These sections need a server, and the tests of their subjects run them.
NEED_A_SERVER = {("docs/chat.md", "Claude"), ("docs/corpora.md", "Ray")}


class Example(NamedTuple):
    page: str
    section: str
    language: str
    code: str


def examples(page, *languages):
    """The fenced blocks of a page in these languages, or in any."""
    found, section, text = [], "", (ROOT / page).read_text(encoding="utf-8")
    for heading, language, code in re.findall(r"^## ([^\n]*)|^```(\w*)\n(.*?)^```", text, re.MULTILINE | re.DOTALL):
        section = heading or section
        if code and (language in languages or not languages):
            found.append(Example(page, section, language, code))
    return found


def run_python(chosen):
    """In order, and each with the names that those before it made."""
    assert chosen
    names = {"__name__": "__main__"}
    for page, section, _, code in chosen:
        place = f"{page}: {section}"
        if code.startswith(">>>"):
            session = doctest.DocTestParser().get_doctest(code, names, place, None, 0)
            assert not doctest.DocTestRunner(verbose=False).run(session, clear_globs=False).failed
            names = session.globs
        else:
            exec(compile(code, place, "exec"), names)


if __name__ == "__main__":
    run_python([each for each in examples(sys.argv[1], *PYTHON) if (each.page, each.section) not in NEED_A_SERVER])
