"""An open model's prompt, by its own chat template."""

from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime
from functools import lru_cache
from typing import TYPE_CHECKING, Any

from .._loaders.config import DOUBT
from ..core import Encoding
from . import _arguments, _prefill
from ._markers import markup, templates
from ._request import (
    PARTS,
    ROLES,
    Count,
    Json,
    Request,
    as_object,
    calls,
    content_parts,
    has_json_result,
    is_simple,
    part_of,
    plain,
)
from ._tools import as_json
from ._veil import Veil

if TYPE_CHECKING:
    from ._jinja import Template

# A server enforces the last two while it samples, and keeps them out of the prompt.
_KEYWORDS = (
    "add_generation_prompt",
    "continue_final_message",
    "chat_template",
    "chat_template_kwargs",
    "tool_choice",
    "response_format",
)


@dataclass(slots=True)
class Local:
    encoding: Encoding
    # In place of the model's own: a source, or the name of one that it has.
    chosen: str | None

    def render(self, request: Request) -> str:
        template = self._template(request)
        own = markup(self.encoding, self.chosen).named
        given, continues = _variables(request, template, own)
        text = template.render(own | given, datetime.now())
        return _prefill.cut(text) if continues else text

    def encode(self, request: Request) -> list[int]:
        template = self._template(request)
        own, markers, controls = markup(self.encoding, self.chosen)
        now = datetime.now()
        given, continues = _variables(request, template, own)
        whole = template.render(own | given, now)
        text = _prefill.cut(whole) if continues else whole
        if controls.are_absent_from(given):
            return self.encoding._encode_guarded(text, [], [*markers.values()])
        veil = Veil(controls, whole)
        # Neither a role nor a `bos_token` that the caller sets is content.
        veiled = {name: value if name in own else veil.cover(value) for name, value in given.items()}
        for message, original in zip(veiled["messages"], given["messages"], strict=True):
            if original["role"] in ROLES:
                message["role"] = original["role"]
        content = template.locate(whole, own | veiled, veil, now) if veiled != given else []
        if continues:
            content = [(start, end) for start, end in content if end <= len(text)]
        return self.encoding._encode_guarded(text, content, [*markers.values()])

    def total(self, request: Request) -> int:
        return len(self.encode(request))

    def count(self, request: Request) -> Count:
        total = self.total(request)
        messages = request.conversation()
        alone = dict.fromkeys(PARTS, 0)
        for nth, message in enumerate(messages):
            texts = [message["content"] if has_json_result(message) else _text_of(message)]
            texts += [*(text for call in calls(message) for text in call)]
            alone[part_of(messages, nth)] += sum(map(self._count_content, texts))
        if request.tools:
            try:
                alone["tools"] = max(0, total - self.total(replace(request, tools=[], has_tools=False)))
            except ValueError:
                alone["tools"] = self._count_content(request.tools)
        # A template may drop text, such as past reasoning, so the history gets no more than is left.
        parts = dict.fromkeys(PARTS, 0)
        left = total
        for part in ("tools", "system", "last_message", "history"):
            parts[part] = min(alone[part], left)
            left -= parts[part]
        return Count(total, DOUBT not in self.encoding._config, parts | {"framing": left})

    def needs_user_first(self, request: Request) -> bool:
        turns = [{"role": role, "content": "a"} for role in ("assistant", "user")]
        options = {name: value for name, value in request.options.items() if name != "continue_final_message"}
        try:
            self.render(replace(request, messages=turns, options=options))
        except ValueError:
            return True
        return False

    def _count_content(self, value: Any) -> int:
        markers = markup(self.encoding, self.chosen).markers
        return len(self.encoding._encode_guarded(as_json(value), None, [*markers.values()]))

    def _template(self, request: Request) -> "Template":
        sources = templates(self.encoding)
        name = self.chosen or ("tool_use" if request.has_tools and "tool_use" in sources else "default")
        source = sources.get(name, self.chosen)
        if not source:
            has = f"only {', '.join(sources)}" if sources else "none in its tokenizer_config.json or beside it"
            raise ValueError(f"{self.encoding.name} needs a chat template, and has {has}: pass chat_template=")
        # As a template, a name or a path would be the whole prompt.
        if "{{" not in source and "{%" not in source:
            if name in sources:
                raise ValueError(
                    f"the chat template of {self.encoding.name}, {source!r}, is not Jinja: pass chat_template="
                )
            has = ", ".join(sources) or "none"
            raise ValueError(f"chat_template={source!r} is neither Jinja nor one of the model's templates ({has})")
        return _compiled(source)


@lru_cache(maxsize=32)
def _compiled(source: str) -> "Template":
    from ._jinja import Template

    return Template(source)


def _variables(request: Request, template: "Template", own: Json) -> tuple[Json, bool]:
    """What the request gives the template, and whether its last message is tagged to be continued."""
    request.refuse_unknown(_KEYWORDS, template.variables)
    if request.tools and "tools" not in template.variables:
        raise ValueError("the chat template has no place for tools, so the model would never see them")
    options = {name: plain(value) for name, value in request.options.items() if name in template.variables}
    if "chat_template_kwargs" in request.options:
        options |= as_object("chat_template_kwargs", plain(request.options["chat_template_kwargs"]))
    messages = request.map_messages(lambda _, message: _for_template(message, template))
    continued = options.pop("continue_final_message", request.options.get("continue_final_message"))
    if continued:
        if (request.options | options).get("add_generation_prompt"):
            raise ValueError(
                "continue_final_message goes on with the last message, so add_generation_prompt cannot start one"
            )
        messages[-1] = _prefill.tagged(messages[-1], continued, template.source)
    tools = request.tools if request.has_tools else None
    variables = {"add_generation_prompt": not continued, "documents": None, "tools": tools} | options
    if "_call" in template.source and _arguments.has_text_arguments(messages):
        messages = _with_wanted_arguments(messages, template, own | variables)
    return variables | {"messages": messages}, bool(continued)


def _with_wanted_arguments(messages: list[Json], template: "Template", variables: Json) -> list[Json]:
    def render(probed: list[Json]) -> str:
        return template.render(variables | {"messages": probed}, datetime.now())

    if template.wants_mapping is None:
        template.wants_mapping = _arguments.wants_mapping(messages, render)
    if template.wants_mapping is None:
        # It shows no arguments here, or fails on the probe's. It may still read them.
        with suppress(ValueError):
            mappings = _arguments.parsed(messages)
            render(mappings)
            return mappings
    return _arguments.parsed(messages) if template.wants_mapping else messages


def _for_template(message: Json, template: "Template") -> Json:
    if is_simple(message):
        return message
    for field in ("tool_calls", "function_call", "audio"):
        if message.get(field) and field not in template.source:
            raise ValueError(f"the chat template has no place for a message's {field}, so the model would never see it")
    if has_json_result(message):
        return message
    text = _text_of(message)
    if "content" in message and not template.reads_parts:
        message = message | {"content": text}
    # Templates read past reasoning under two names.
    reasoning = next((message[field] for field in _prefill.REASONING_FIELDS if field in message), None)
    return message if reasoning is None else {"thinking": reasoning} | message | {"reasoning_content": reasoning}


def _text_of(message: Json) -> str:
    parts = content_parts(message)
    if other := next((part["type"] for part in parts if part["type"] != "text"), None):
        raise ValueError(f"we cannot count a part of the type {other!r} for an open model: only text")
    return "".join(part["text"] for part in parts)
