"""`chunk` with `syntax="code"`."""

import ast
import random
from itertools import pairwise
from pathlib import Path

import pytest

import tokmill
from chunking import checked, is_held, stays_whole, texts

gpt2 = tokmill.get_encoding("gpt2")
MARKS = [
    '"',
    "'",
    "`",
    '"""',
    'r#"',
    '"#',
    'R"(',
    ')"',
    "/*",
    "*/",
    "//",
    "#",
    "/",
    "\\",
    "<<END",
    "END",
    "<!--",
    "-->",
]
WORDS = ["{", "}", "(", ")", "= ", "@a", "else:", "a:", "end", "where", "f(x);", "鬱", "\ud83d\ude00", "\ufeff"]
BLANKS = ["\n", "\n", "\n\n", "\r\n", "\r", " ", "\n  ", "\n    ", "\n\t", "\xa0", "\x0c"]

DEFINITIONS = {
    "decorators": "# Why.\n# And how.\n@cache\n@route(\n    'a',\n)\ndef f(a):\n    b = a\n\n    return b",
    "long signature": "def f(\n    a,\n    b,\n) -> int:\n    c = a\n\n    return c",
    "aligned signature": "def f(a,\n      b):\n    c = a\n\n    return c",
    "string at the margin": 'def f():\n    a = """\n\ndef g():\n    pass\n\nb = 1\n"""\n\n    return a',
    "comment at the margin": "def f():\n    a = 1\n\n# it's off\n#    b = 2\n\n    return a",
    "backslash": "def f():\n    a = 1 + \\\n2\n\n    return a",
    "clauses": "try:\n    a = 1\n\n# Why.\nexcept E:\n    a = 2\n\nelse:\n    a = 3",
    "where": "/// Why.\n#[inline]\nfn f<'a, T>(a: &'a T)\nwhere\n    T: Copy,\n{\n    g('\"');\n\n    h();\n}",
    "Rust's strings": 'fn f() {\n    g(r#"\n\na "b\n\n"#);\n    h("one\n\ntwo");\n}',
    "Allman": "[Test]\nvoid F()\n{\n    if (a)\n    {\n        b();\n    }\n\n    c();\n}",
    "C": "/*\nWhy.\n\nAnd how.\n*/\nint f(void)\n{\n\ta();\n\n#if B\n\tb();\n#endif\n\nout:\n\treturn 0;\n}",
    "C++": 'template <class T>\nclass A {\npublic:\n  T a = R"x(\n\n)"\n\n)x";\n\nprivate:\n  T b;\n};',
    "Go": "// F is.\nfunc F() {\n\ta := `\\`\n\tb := `\n\nfunc G() {\n}\n\n`\n\nLoop:\n\tfor {\n\t}\n}",
    "JavaScript": 'function f() {\n  a(/[`"]/);\n  b(`\n\n\\`c\\`\n\n`);\n\n  return 1;\n}',
    "private method": "#f() {\n  a();\n\n  b();\n}",
    "shell": "f() {\n  cat <<'EOF'\n\nit's text\n\nEOF\n\n  rm a/*\n}",
    "no indentation": "fn f() {\nif a {\nb();\n} else {\n\nc();\n}\n\nd();\n}",
    "Ruby": "def f\n  a\n\n  b\nrescue E\n  c\n\nend",
}


def chunked(text, budget, overlap=0):
    return checked(gpt2, text, budget, overlap, syntax="code")


def test_chunks_of_any_jumble_fit_cover_and_overlap(enc):
    rng = random.Random(0)
    for _ in range(150):
        text = "".join(rng.choices(MARKS + WORDS + BLANKS * 3, k=rng.randrange(120)))
        budget = rng.choice([12, 16, 24, 60])
        checked(enc, text, budget, rng.choice([0, 0, 1, 3, budget - 3]), rng.random() < 0.5, "code")


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("name", DEFINITIONS)
def test_a_definition_that_fits_stays_whole(name, newline):
    whole = DEFINITIONS[name].replace("\n", newline)
    # With no blank line around it, so that one inside would be the better place to break at.
    for before in ("\ufeffa = 1\n", "a = 1\n" * 5):
        stays_whole(gpt2, before.replace("\n", newline) + whole + f"{newline}b = 2" * 5, whole, "code")


@pytest.mark.parametrize("indent", ["\t", "  "])
def test_a_method_that_fits_stays_whole_in_a_class_that_does_not(indent):
    methods = [
        f"// Why.\n\t@Test\n\tvoid {name}() {{\n\t\ta();\n\n\t\tb();\n\t}}".replace("\t", indent) for name in "fgh"
    ]
    text = "class A {\n" + "".join(f"{indent}{method}\n" for method in methods) + "}\n"
    for method in methods:
        stays_whole(gpt2, text, method, "code")


@pytest.mark.parametrize("first", ["#[test] fn f() {\n\ta();\n}", "@Test void f() { a(); }", "@Input() a: b;"])
def test_a_decorator_in_the_line_of_its_definition_does_not_hold_the_next_one(first):
    second = "// Why.\nfn g() {\n\ta();\n\tb();\n}"
    stays_whole(gpt2, f"{first}\n\n{second}", second, "code")


def test_a_definition_that_fits_only_without_its_comment_is_not_cut_for_it():
    function = "@cache\ndef f(a):\n    b = a\n\n    return b"
    stays_whole(gpt2, f"# Why.\n{function}\n", function, "code")


@pytest.mark.parametrize(("budget", "overlap"), [(150, 0), (400, 0), (400, 60)])
def test_the_functions_of_this_package_stay_whole(budget, overlap):
    for path in sorted(Path(tokmill.__file__).parent.glob("_cli/*.py")):
        text = path.read_text(encoding="utf-8")
        chunks = chunked(text, budget, overlap)
        lines = text.split("\n")
        for node in ast.walk(ast.parse(text)):
            if isinstance(node, ast.FunctionDef):
                first = min(part.lineno for part in [node, *node.decorator_list])
                function = "\n".join(lines[first - 1 : node.end_lineno]).strip()
                assert gpt2.count(function) > budget - overlap or is_held(function, chunks), path


def test_a_chunk_breaks_at_the_shallowest_level_that_it_can():
    first, second = (f"class {name}:\n    def f():\n        a\n\n\n    def g():\n        b" for name in "AB")
    text = f"{first}\n{second}"
    for budget in range(gpt2.count(first), gpt2.count(text)):
        assert texts(chunked(text, budget)) == [first, second]


def test_a_long_definition_keeps_its_head_with_its_body_and_leaves_no_scrap():
    text = "// Why.\nvoid f(\n\tint a\n)\n{\n" + "\tb(a). c(a);\n" * 40 + "}\n"
    for budget in range(40, 90):
        for chunk in chunked(text, budget):
            assert "b(a)" in chunk.text
            assert chunk.n_tokens >= budget // 5
            assert text[chunk.end] == "\n"


def test_the_overlap_is_the_most_whole_lines_that_fit_it():
    text = "def f():\n" + "".join(f"\ta = b + {nth}\n" for nth in range(40))
    two_lines = gpt2.count("a = b + 1\n\ta = b + 2")
    for left, right in pairwise(chunked(text, 50, two_lines + 3)):
        assert text[right.start : left.end] == "\n".join(left.text.split("\n")[-2:]).strip()


def test_a_line_over_the_overlap_is_repeated_in_part():
    assert texts(chunked("a b c d e f\ng h i j k l", 9, 2)) == ["a b c d e f", "e f\ng h i j k l"]


def test_the_overlap_shrinks_for_a_definition_to_stay_whole():
    function = "def f(a):\n\tb = a\n\n\treturn b"
    text = "a = 1\n" * 5 + function
    assert chunked(text, gpt2.count(f"a = 1\n{function}"), 12)[-1].text == f"a = 1\n{function}"


@pytest.mark.parametrize("unit", ["/* ", " <<END\n", "# a\n", "@a\n", "}\n", "'", "\\", 'r#"', "= /["])
def test_a_long_run_of_marks_is_chunked(unit):
    for overlap in (0, 10):
        assert chunked(f"{unit * 10_000}a", 100, overlap)
