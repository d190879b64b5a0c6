"""A call's `arguments` in OpenAI's form are a string of JSON, and most chat templates want the mapping.

Which a template wants is found by rendering the request with each in turn.
"""

import json
from collections.abc import Callable
from typing import Any

from ._request import Json, plain

_PROBE = {"probed_key": "probed_value"}
_PROBE_TEXT = json.dumps(_PROBE)


def has_text_arguments(messages: list[Json]) -> bool:
    calls = (call for message in messages for call in _calls_of(message))
    return any(isinstance(call.get("arguments"), str) for call in calls)


def wants_mapping(messages: list[Json], render: Callable[[list[Json]], str]) -> bool | None:
    """None if the prompt shows the arguments in neither form. A template that writes both alike gets the string."""

    def prompt_with(arguments: Any) -> str:
        try:
            prompt = render(_with_arguments(messages, lambda _: arguments))
        except ValueError:
            return ""
        return prompt if "probed_value" in prompt else ""

    of_mapping = prompt_with(_PROBE)
    of_text = prompt_with(_PROBE_TEXT)
    if not of_mapping:
        return False if of_text else None
    # Python's spelling of a dict comes from a template that prints what it is given.
    is_printed = repr(_PROBE) in of_mapping and _PROBE_TEXT in of_text
    return not is_printed and of_mapping != of_text


def parsed(messages: list[Json]) -> list[Json]:
    return _with_arguments(messages, _parse)


def _parse(arguments: Any) -> Any:
    if not isinstance(arguments, str):
        return arguments
    try:
        # A call with no arguments may have an empty string.
        mapping = json.loads(arguments.strip() or "{}")
    except (ValueError, RecursionError):
        mapping = None
    if not isinstance(mapping, dict):
        raise ValueError(f"the chat template wants a call's arguments as a mapping, and {arguments[:60]!r} is not one")
    return plain(mapping)


def _calls_of(message: Json) -> list[Json]:
    """The objects that hold the arguments."""
    calls = [call.get("function", call) for call in message.get("tool_calls", ())]
    return [call for call in (*calls, message.get("function_call")) if isinstance(call, dict)]


def _with_arguments(messages: list[Json], change: Callable[[Any], Any]) -> list[Json]:
    changed = [plain(message) if _calls_of(message) else message for message in messages]
    for message in changed:
        for call in _calls_of(message):
            if "arguments" in call:
                call["arguments"] = change(call["arguments"])
    return changed
