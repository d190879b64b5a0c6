"""Runs a chat template in Jinja's sandbox, with the settings and helpers that transformers gives it."""

import json
import re
from collections.abc import MutableMapping
from datetime import datetime
from functools import cached_property
from typing import Any, ClassVar, NoReturn

try:
    import jinja2
    from jinja2 import meta, nodes
    from jinja2.ext import Extension
    from jinja2.parser import Parser
    from jinja2.runtime import Context, LoopContext
    from jinja2.sandbox import ImmutableSandboxedEnvironment
except ImportError as error:
    raise ImportError('a chat template needs Jinja2: pip install "tokmill[chat]"') from error

from ._request import Json
from ._veil import Veil

# Not a name that a template can spell.
_VEIL = "the veil"
_READS_PARTS = re.compile(r"""\.text\b|\[\s*['"]text['"]\s*\]""")
# Methods and filters whose first argument is text to look for.
_SEARCHES = frozenset(
    "count endswith find index lstrip partition removeprefix removesuffix replace rfind rindex rpartition rsplit "  # noqa: SIM905
    "rstrip split startswith strip trim".split()
)


class _Generation(Extension):
    """`{% generation %}` marks the assistant's text for training, and changes nothing in a prompt."""

    tags = {"generation"}  # noqa: RUF012

    def parse(self, parser: Parser) -> nodes.Node:
        line = next(parser.stream).lineno
        return nodes.Scope(parser.parse_statements(("name:endgeneration",), drop_needle=True), lineno=line)


def _raise_exception(message: str) -> NoReturn:
    raise jinja2.TemplateError(message)


@jinja2.pass_context
def _tojson(
    context: Context,
    value: Any,
    ensure_ascii: bool = False,
    indent: int | None = None,
    separators: tuple[str, str] | None = None,
    sort_keys: bool = False,
) -> Any:
    """Jinja's own filter escapes for HTML. A veil is lifted meanwhile, so that it is neither escaped nor sorted by."""
    if veil := context.get(_VEIL):
        value = veil.lift(value)
    text = json.dumps(value, ensure_ascii=ensure_ascii, indent=indent, separators=separators, sort_keys=sort_keys)
    return _cover(context, text)


@jinja2.pass_context
def _cover(context: Context, value: Any) -> Any:
    veil = context.get(_VEIL)
    return veil.cover(value) if veil else value


@jinja2.pass_context
def _lift(context: Context, value: Any) -> Any:
    return context[_VEIL].lift(value)


class _Sandbox(ImmutableSandboxedEnvironment):
    """Jinja's sandbox, with its verdicts on the usual types remembered. They take most of a template's time."""

    _verdicts: ClassVar[dict[type, dict[str, bool]]] = {kind: {} for kind in (str, list, dict, LoopContext)}

    def is_safe_attribute(self, obj: Any, attr: str, value: Any) -> bool:
        # Jinja decides by the object's type and the attribute's name.
        verdicts = self._verdicts.get(type(obj), {})
        if attr not in verdicts:
            verdicts[attr] = super().is_safe_attribute(obj, attr, value)
        return verdicts[attr]

    def make_globals(self, d: MutableMapping[str, Any] | None) -> MutableMapping[str, Any]:
        """Each render copies these, which is slow for the `ChainMap` that Jinja would make."""
        return {**self.globals, **(d or {})}


_SANDBOX = _Sandbox(trim_blocks=True, lstrip_blocks=True, extensions=[_Generation, "jinja2.ext.loopcontrols"])
_SANDBOX.filters.update({"tojson": _tojson, "cover veil": _cover, "lift veil": _lift})
_SANDBOX.globals["raise_exception"] = _raise_exception


class Template:
    def __init__(self, source: str) -> None:
        self.source = source
        self.reads_parts = bool(_READS_PARTS.search(source))
        # Whether it wants a call's arguments as a mapping, once a request has shown that.
        self.wants_mapping: bool | None = None
        try:
            self.variables = meta.find_undeclared_variables(_SANDBOX.parse(source))
            self._compiled = _SANDBOX.from_string(source)
        except (jinja2.TemplateError, SyntaxError, RecursionError) as error:
            raise ValueError(f"the chat template is not valid Jinja: {error}") from error

    def render(self, variables: Json, now: datetime) -> str:
        return _run(self._compiled, variables, now)

    def locate(self, text: str, veiled: Json, veil: Veil, now: datetime) -> list[tuple[int, int]]:
        """Where `text` has the characters that are veiled in the variables that it was rendered from."""
        for sees_through in (False, True):
            try:
                shadow = _run(self._seeing_through if sees_through else self._compiled, veiled | {_VEIL: veil}, now)
            except ValueError:
                continue
            if veil.lift(shadow) == text:
                return veil.places(shadow)
        raise ValueError("the chat template rewrites a message so that we cannot tell its text from control tokens")

    @cached_property
    def _seeing_through(self) -> jinja2.Template:
        """The template, changed so that it still finds text such as "</think>" in a message that is veiled."""

        def through(name: str, value: nodes.Expr) -> nodes.Expr:
            return nodes.Filter(value, name, [], [], None, None, lineno=value.lineno)

        tree = _SANDBOX.parse(self.source)
        for node in list(tree.find_all((nodes.Compare, nodes.Operand, nodes.Call, nodes.Filter))):
            match node:
                case nodes.Compare() | nodes.Operand():
                    node.expr = through("lift veil", node.expr)
                case nodes.Call(node=nodes.Getattr(attr=name)) | nodes.Filter(name=name) if name in _SEARCHES:
                    node.args[:1] = [through("cover veil", sought) for sought in node.args[:1]]
        return _SANDBOX.from_string(tree.set_environment(_SANDBOX))  # type: ignore[arg-type]


def _run(template: jinja2.Template, variables: Json, now: datetime) -> str:
    try:
        return template.render({"strftime_now": lambda format: now.strftime(format)} | variables)
    # A template is a program, and can fail in any way.
    except Exception as error:
        raise ValueError(f"the chat template refused these messages: {error}") from error
