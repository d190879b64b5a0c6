"""Claude has no public tokenizer, so its requests go to Anthropic's counting endpoint, through the user's client."""

import inspect
import json
from dataclasses import dataclass
from itertools import takewhile
from typing import Any

from .._storage.offline import check_online
from ._request import FREE_KEYWORDS, SYSTEM_ROLES, Count, Json, Request, as_object, calls, content_parts, plain
from ._tools import function_of

_CHOICES = {"auto": "auto", "none": "none", "required": "any"}
# These cost nothing, and yet say how to reach the endpoint.
_TRANSPORT = ("extra_headers", "extra_query", "timeout")


@dataclass(frozen=True)
class Claude:
    name: str
    client: Any

    def total(self, request: Request) -> int:
        """What is in OpenAI's form is translated. What is in Anthropic's is sent as it is."""
        extra = request.extra_body or {}
        # The endpoint refuses the keywords that cost nothing.
        given = {name: value for name, value in request.options.items() if name not in FREE_KEYWORDS}
        body = {name: value for name, value in given.items() if name not in extra}
        body |= {name: request.options[name] for name in _TRANSPORT if name in request.options}
        # In `given`, an iterator has been read into a list.
        if extra := {name: given.get(name, value) for name, value in extra.items() if name not in FREE_KEYWORDS}:
            body["extra_body"] = extra
        conversation = request.conversation()
        prompts = [*takewhile(lambda message: message["role"] in SYSTEM_ROLES, conversation)]
        if prompts:
            blocks = [block for message in prompts for block in content_parts(message)]
            body["system"] = prompts[0]["content"] if len(prompts) == 1 else blocks
        if request.tools:
            body["tools"] = [*map(_tool, request.tools)]
        if "tool_choice" in body:
            body["tool_choice"] = _choice(plain(body["tool_choice"]))
        messages = [*map(_message, conversation[len(prompts) :])]
        check_online(f"ask Anthropic for the count of {self.name}")
        answer = self.client.messages.count_tokens(model=self.name, messages=messages, **body)
        if inspect.iscoroutine(answer):
            answer.close()
            raise TypeError("client= must be a synchronous client, such as anthropic.Anthropic()")
        if not isinstance(total := getattr(answer, "input_tokens", None), int):
            raise ValueError("the counting endpoint's answer has no input_tokens")
        return total

    def count(self, request: Request) -> Count:
        # The endpoint gives one number, which Anthropic calls an estimate.
        total = self.total(request)
        return Count(total, False, {"whole": total})

    def needs_user_first(self, request: Request) -> bool:
        return True


def _tool(tool: Json) -> Json:
    if tool.get("type") != "function":
        return tool
    function = function_of(tool)
    kept = {key: function[key] for key in ("name", "description", "strict") if function.get(key) is not None}
    return kept | {"input_schema": function.get("parameters") or {"type": "object"}}


def _choice(choice: Any) -> Any:
    match choice:
        case str():
            return {"type": _CHOICES.get(choice, choice)}
        case {"function": {"name": name}}:
            return {"type": "tool", "name": name}
    return choice


def _message(message: Json) -> Json:
    if message["role"] == "function" or "function_call" in message or "audio" in message:
        raise ValueError("Claude has no form for audio or for function_call: use tool_calls")
    blocks = [*map(_block, content_parts(message))]
    content = message["content"] if isinstance(message.get("content"), str) else blocks
    if message["role"] == "tool":
        result = {"type": "tool_result", "tool_use_id": message.get("tool_call_id"), "content": content}
        return {"role": "user", "content": [result]}
    uses = [
        {"type": "tool_use", "id": call.get("id"), "name": name, "input": _input(name, arguments)}
        for call, (name, arguments) in zip(message.get("tool_calls", []), calls(message), strict=True)
    ]
    role = "system" if message["role"] in SYSTEM_ROLES else message["role"]
    return {"role": role, "content": [*(blocks if content else []), *uses] if uses else content}


def _input(name: str, arguments: Any) -> Any:
    try:
        return json.loads(arguments or "{}") if isinstance(arguments, str) else arguments
    except (ValueError, RecursionError) as error:
        raise ValueError(f"the arguments of a call of {name!r} are not JSON: {error}") from error


def _block(part: Json) -> Json:
    if part["type"] != "image_url":
        return part
    image = part.get("image_url")
    url = image if isinstance(image, str) else str(as_object("image_url", image).get("url"))
    if not url.startswith("data:"):
        return {"type": "image", "source": {"type": "url", "url": url}}
    header, _, data = url.removeprefix("data:").partition(",")
    return {"type": "image", "source": {"type": "base64", "media_type": header.partition(";")[0], "data": data}}
