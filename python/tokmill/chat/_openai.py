"""The input tokens of a request to OpenAI's Chat Completions.

The rule for plain messages is published. The rest is inferred from the counts that the API reports, and is an estimate.
"""

import json
import re
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from ..core import Encoding
from ._images import Patches, Tiles, image_tokens
from ._request import (
    PARTS,
    ROLES,
    SYSTEM_ROLES,
    Count,
    Json,
    Request,
    as_object,
    calls,
    content_parts,
    is_simple,
    objects,
    part_of,
    plain,
)
from ._tools import as_json, comment, compact, declarations, function_of


@dataclass(frozen=True)
class Rules:
    # The control tokens of a message, what a name adds besides itself, and what opens the reply.
    per_message: int = 3
    per_name: int = 1
    reply: int = 3
    # Whether that has been held against counts from the API.
    checked: bool = True
    images: Tiles | Patches | None = None
    # What is added to the tools' declarations, to a past call and its result, and by a `tool_choice`.
    per_tools: int = -1
    per_call: int = 3
    per_result: int = 3
    per_named_choice: int = 7
    per_none: int = 0


_GPT_3 = Rules(per_none=1)
_GPT_4O = Rules(images=Tiles(85, 170))
_REASONING = Rules(reply=2, images=Tiles(75, 150), checked=False)
# With tools it is given instructions that we cannot see, and fewer of them if it is told which to call.
_GPT_5 = Rules(reply=2, images=Tiles(70, 140), per_tools=81, per_call=8, per_result=4, per_named_choice=-2)
# The first pattern that matches the start of a model's name wins.
_RULES = {
    r"gpt-35?(\.5)?-turbo-instruct": None,
    r"gpt-35?(\.5)?-turbo-0301": replace(_GPT_3, per_message=4, per_name=-1),
    r"gpt-3": _GPT_3,
    r"gpt-4o-mini": replace(_GPT_4O, images=Tiles(2833, 5667, checked=True)),
    r"gpt-4o": replace(_GPT_4O, images=Tiles(85, 170, checked=True)),
    r"gpt-4\.1-mini": replace(_GPT_4O, images=Patches(1.62)),
    r"gpt-4\.1-nano": replace(_GPT_4O, images=Patches(2.46)),
    r"gpt-4\.|chatgpt-4o": _GPT_4O,
    r"gpt-4-(turbo|.*vision)": replace(_GPT_3, images=Tiles(85, 170)),
    r"gpt-4": _GPT_3,
    r"gpt-5-nano": replace(_GPT_5, images=Patches(1.5)),
    r"gpt-5(\.\d+)?-(mini|nano)|gpt-5\.[23]": replace(_GPT_5, images=Patches(1.2)),
    r"gpt-5(\.1)?($|-)": _GPT_5,
    r"gpt-5": replace(_GPT_5, images=Patches(1.2, most=2500)),
    r"o1-(mini|preview)": replace(_REASONING, reply=10, images=None),
    r"o3-mini": replace(_REASONING, images=None, checked=True),
    r"o4-mini": replace(_REASONING, images=Patches(1.72)),
    r"o[13]": _REASONING,
}
# These have prompts of their own that we cannot see.
_SPECIALISED = re.compile("search|audio|realtime|transcribe|tts")
_KEYWORDS = ("functions", "function_call", "tool_choice", "response_format", "web_search_options")
_RESULT_ROLES = ("tool", "function")
_FIELDS = {"role", "content", "name", "refusal", "tool_calls", "tool_call_id", "function_call", "annotations"}


def rules_for(model: str) -> Rules | None:
    """`None` if this is not one of OpenAI's chat models."""
    base = model.removeprefix("ft:").partition(":")[0]
    rules = next((rules for pattern, rules in _RULES.items() if re.match(pattern, base)), None)
    return replace(rules, checked=False) if rules and _SPECIALISED.search(base) else rules


@dataclass(frozen=True)
class OpenAI:
    name: str
    rules: Rules
    encoding: Encoding

    def needs_user_first(self, request: Request) -> bool:
        return False

    def total(self, request: Request) -> int:
        return self.count(request).total

    def count(self, request: Request) -> Count:
        request.refuse_unknown(_KEYWORDS)
        tally = _Tally(self)
        messages = request.conversation()
        request.map_messages(lambda nth, message: tally.add_message(message, part_of(messages, nth)))
        if request.tools or request.options:
            tally.add_definitions(request, messages[0])
        exact = tally.exact and "web_search_options" not in request.options
        return Count(sum(tally.parts.values()), exact, tally.parts)


class _Tally:
    def __init__(self, model: OpenAI) -> None:
        self.model = model.name
        self.rules = model.rules
        self.tokens = model.encoding.count
        self.parts = dict.fromkeys(PARTS, 0)
        self.parts["framing"] = self.rules.reply
        self.exact = self.rules.checked
        # A tool's result is headed by the tool's name, which only the call has.
        self.called: dict[str, str] = {}

    def add_message(self, message: Json, part: str) -> None:
        role = message["role"]
        if role not in ROLES:
            raise ValueError(f"OpenAI's roles are {', '.join(ROLES)}, and not {role!r}")
        if role not in _RESULT_ROLES and is_simple(message):
            self.parts[part] += self.tokens(message["content"])
            self.parts["framing"] += self.rules.per_message + self.tokens(role)
            return
        if "audio" in message:
            raise ValueError("we cannot count a message's audio")
        self.exact &= message.keys() <= _FIELDS and "refusal" not in message and role not in _RESULT_ROLES
        self.parts[part] += self.content(message) + self.tokens(message.get("refusal", ""))
        if made := calls(message):
            self.exact = False
            ids = (str(call.get("id")) for call in message.get("tool_calls", []))
            self.called |= {id: name for id, (name, _) in zip(ids, made, strict=False)}
            self.parts[part] += self.calls(made)
        if role == "tool":
            heading = self.tokens(self.called.get(message.get("tool_call_id", ""), "tool")) + self.rules.per_result
        elif role == "function":
            heading = self.tokens(message.get("name", "function"))
        elif "name" in message:
            heading = self.tokens(role) + self.rules.per_name + self.tokens(message["name"])
        else:
            heading = self.tokens(role)
        self.parts["framing"] += self.rules.per_message + heading

    def content(self, message: Json) -> int:
        total = 0
        images = 0
        for part in content_parts(message):
            match kind := part["type"]:
                case "text" | "refusal":
                    total += self.tokens(part[kind])
                case "image_url" if self.rules.images:
                    tokens, exact = image_tokens(part.get(kind), self.rules.images)
                    total += tokens
                    images += 1
                    self.exact &= exact and images == 1
                case "image_url":
                    raise ValueError(f"{self.model} takes no images")
                case _:
                    raise ValueError(f"we cannot count a part of the type {kind!r}: only text and image_url")
        return total

    def calls(self, made: list[tuple[str, Any]]) -> int:
        if len(made) == 1:
            [(name, arguments)] = made
        else:
            # Several calls are one call of a tool that runs the others.
            uses = [{"recipient_name": f"functions.{name}", "parameters": _parsed(given)} for name, given in made]
            name = "parallel"
            arguments = {"tool_uses": uses}
        return self.rules.per_call + self.tokens(name) + self.tokens(as_json(arguments))

    def add_definitions(self, request: Request, first: Json) -> None:
        """Tools and a schema for the reply follow the text of the first system message, or make one."""
        options = request.options
        sections = []
        functions = [*map(function_of, request.tools + objects("functions", options.get("functions", [])))]
        if functions:
            sections.append(declarations(functions, legacy=not request.tools))
            self.parts["tools"] += self.rules.per_tools + self.choice(options)
        sections += _response_format(options.get("response_format"))
        if not sections:
            return
        self.exact = False
        if first["role"] in SYSTEM_ROLES:
            # Only the end of its text can share a token with what follows.
            before = "".join(part.get("text", "") for part in content_parts(first))[-200:]
            self.parts["tools"] += self.tokens("\n\n".join([before, *sections])) - self.tokens(before)
        else:
            self.parts["tools"] += self.tokens("\n\n".join(sections))
            self.parts["framing"] += self.rules.per_message + 1

    def choice(self, options: Json) -> int:
        match plain(options.get("tool_choice") or options.get("function_call")):
            case "none":
                return self.rules.per_none
            case {"function": {"name": str(name)}} | {"custom": {"name": str(name)}}:
                return self.rules.per_named_choice + self.tokens(name)
            case {"name": str(name)}:
                return 4 + self.tokens(name)
        return 0


def _parsed(arguments: Any) -> Any:
    with suppress(TypeError, ValueError, RecursionError):
        return json.loads(arguments)
    return arguments


def _response_format(given: Any) -> list[str]:
    if hasattr(given, "model_json_schema"):
        given = {"json_schema": {"name": given.__name__, "schema": given.model_json_schema()}}
    wanted = as_object("json_schema", as_object("response_format", plain(given or {})).get("json_schema", {}))
    if not wanted:
        return []
    lines = ["# Response Formats", "", f"## {wanted.get('name')}", "", *comment(wanted.get("description"))]
    return ["\n".join([*lines, compact(_shown(wanted.get("schema", {})))])]


def _shown(schema: Any) -> Any:
    """What only constrains the decoding is left out of the prompt."""
    if not isinstance(schema, dict):
        return [*map(_shown, schema)] if isinstance(schema, list) else schema
    hidden = {"required": list, "additionalProperties": bool}
    return {key: _shown(value) for key, value in schema.items() if type(value) is not hidden.get(key)}
