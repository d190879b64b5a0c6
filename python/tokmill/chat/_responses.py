"""Reads a request to OpenAI's Responses API as the chat request that it stands for, with one message for each item."""

from typing import Any

from ._request import (
    Json,
    Request,
    as_object,
    as_text,
    is_given,
    is_simple,
    listed,
    objects,
    plain_object,
    read_options,
)

# The keywords that are left once the request is read, besides those that cost nothing in any API.
_KEYWORDS = """access_programs background background_options context_management image include max_output_tokens
    max_tool_calls parse_as reasoning response_format storage_routing tool_choice truncation"""
KEYWORDS = frozenset(_KEYWORDS.split())
# The key under which the message for a reasoning item has its encrypted text.
REASONING = "encrypted reasoning"
_STORED = ("previous_response_id", "conversation", "prompt")
_ROLES = ("system", "developer", "user", "assistant")


def read(input: Any, tools: Any, system: Any, given: Json) -> Request:
    options = read_options(given) if given else {}
    for name in _STORED:
        if name in options:
            raise ValueError(
                f"{name}= names text that is stored at OpenAI, which we cannot see: "
                "put it in input=, or leave it out to count the rest"
            )
    if is_given(system):
        raise TypeError("with input=, the system prompt is instructions=, not system=")
    instructions = as_text("instructions", options.pop("instructions", ""))
    if not is_given(input):
        raise TypeError("a request needs messages, or input= for OpenAI's Responses API")
    items = [{"role": "user", "content": input}] if isinstance(input, str) else listed("input", input)
    if not items:
        raise ValueError("input is empty: a request needs at least one item")
    messages = [_message(f"input[{nth}]", item) for nth, item in enumerate(items)]
    if options:
        _translate_format(options)
    declared = objects("tools", tools) if is_given(tools) else []
    return Request(messages, declared, instructions or None, options, is_responses=True)


def _translate_format(options: Json) -> None:
    """From `text=` to the keywords of Chat Completions."""
    text = plain_object("text", options.pop("text", {}))
    wanted = as_object("text['format']", text.get("format") or {})
    if text.get("verbosity"):
        options["verbosity"] = text["verbosity"]
    if "text_format" in options:
        options["response_format"] = options.pop("text_format")
    elif wanted.get("type") == "json_schema":
        # The SDK's object has the schema under another name.
        options["response_format"] = {"json_schema": {"schema": wanted.get("schema_")} | wanted}


def _message(name: str, given: Any) -> Json:
    if is_simple(given) and given["role"] in _ROLES:
        return dict(given)
    item = {key: value for key, value in plain_object(name, given).items() if value is not None}
    match kind := item.get("type", "item_reference" if item.keys() == {"id"} else "message"):
        case "message":
            if item.get("role") not in _ROLES:
                raise ValueError(f"{name}['role'] must be one of {', '.join(_ROLES)}, not {item.get('role')!r}")
            others = {key: value for key, value in item.items() if key not in ("type", "id", "status")}
            return others | {"content": _content(f"{name}['content']", item.get("content"))}
        case "function_call" | "custom_tool_call":
            as_text(f"{name}['name']", item.get("name"))
            call = {"id": as_text(f"{name}['call_id']", item.get("call_id")), "function": item}
            return {"role": "assistant", "tool_calls": [call]}
        case "function_call_output" | "custom_tool_call_output":
            call_id = as_text(f"{name}['call_id']", item.get("call_id"))
            return {
                "role": "tool",
                "tool_call_id": call_id,
                "content": _content(f"{name}['output']", item.get("output")),
            }
        case "reasoning":
            encrypted = as_text(f"{name}['encrypted_content']", item.get("encrypted_content", ""))
            return {"role": "assistant", REASONING: encrypted}
    raise ValueError(
        f"{name}: we cannot count an item of the type {kind!r}: only OpenAI knows what the model reads of it"
    )


def _content(name: str, content: Any) -> str | list[Json]:
    if isinstance(content, str):
        return content
    if not isinstance(content, list):
        raise TypeError(f"{name} must be a str or a list of parts, not {type(content).__name__}")
    return [_part(f"{name}[{nth}]", part) for nth, part in enumerate(content)]


def _part(name: str, given: Any) -> Json:
    part = as_object(name, given)
    match kind := part.get("type"):
        case "input_text" | "output_text":
            return {"type": "text", "text": as_text(f"{name}['text']", part.get("text"))}
        case "refusal":
            return {"type": "refusal", "refusal": as_text(f"{name}['refusal']", part.get("refusal"))}
        case "input_image":
            # An uploaded image is as unknown as one behind a link.
            url = as_text(f"{name}['image_url']", part.get("image_url") or part.get("file_id"))
            return {"type": "image_url", "image_url": {"url": url, "detail": part.get("detail")}}
    raise ValueError(
        f"{name}: we cannot count a part of the type {kind!r}: only input_text, output_text and input_image"
    )
