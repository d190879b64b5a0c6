"""A chat request as plain, checked data, and what counting it gives."""

import dataclasses
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from collections.abc import Set as AbstractSet
from typing import Any, TypeVar

Json = dict[str, Any]
_T = TypeVar("_T")

SYSTEM_ROLES = ("system", "developer")
ROLES = (*SYSTEM_ROLES, "user", "assistant", "tool", "function")
PARTS = ("system", "history", "last_message", "tools", "framing")
# Far above any real schema, and low enough for Python's stack.
MAX_DEPTH = 100
_SCALARS = frozenset({str, int, float, bool, type(None)})

_FREE = """audio best_of container diagnostics extra_headers extra_query frequency_penalty inference_geo logit_bias
    logprobs max_completion_tokens max_tokens metadata min_p min_tokens modalities moderation n parallel_tool_calls
    prediction presence_penalty prompt_cache_key prompt_cache_options prompt_cache_retention reasoning_effort
    repetition_penalty safety_identifier seed service_tier stop stop_sequences store stream stream_options temperature
    timeout top_k top_logprobs top_p user verbosity"""
# Keywords that add nothing to a prompt.
FREE_KEYWORDS = frozenset(_FREE.split())


class _TrueByDefault(int):
    """It can be told from a True that the caller passes."""

    def __repr__(self) -> str:
        return "True"


TRUE_BY_DEFAULT: Any = _TrueByDefault(1)


@dataclasses.dataclass(frozen=True)
class Count:
    """The input tokens of a request. `parts` adds up to `total`; unless `exact`, both are estimates.

    `unseen` names what the server adds that the request does not show. With any, the estimate can be far off.
    """

    total: int
    exact: bool
    parts: dict[str, int] = dataclasses.field(hash=False)
    unseen: tuple[str, ...] = ()


@dataclasses.dataclass(slots=True)
class Request:
    messages: list[Json]
    tools: list[Json]
    system: str | list[Json] | None
    # The other keywords, as they were given.
    options: Json
    # Those of them that came in `extra_body`, as they were there.
    extra_body: Json | None = None
    # Whether it goes to OpenAI's Responses API. Each message then stands for one item of its input.
    is_responses: bool = False
    # A chat template can tell an empty list of tools from none.
    has_tools: bool = False

    @classmethod
    def read(cls, messages: Iterable[Any], tools: Iterable[Any] | None, system: Any, options: Json) -> "Request":
        extra_body = options.get("extra_body") or None
        options = read_options(options) if options else {}
        read = [_message(nth, message) for nth, message in enumerate(listed("messages", messages))]
        if not read:
            raise ValueError("messages is empty: a request needs at least one")
        system = _system(system) if is_given(system) else None
        has_tools = is_given(tools)
        return cls(read, objects("tools", tools) if has_tools else [], system, options, extra_body, has_tools=has_tools)

    def conversation(self) -> list[Json]:
        """The messages, after one for Anthropic's `system=` if that is given."""
        return [{"role": "system", "content": self.system}, *self.messages] if self.system else self.messages

    def map_messages(self, handle: Callable[[int, Json], _T]) -> list[_T]:
        """`handle` for each message of `conversation()` and its place there. An error names its message."""
        results = []
        try:
            for nth, message in enumerate(self.conversation()):
                results.append(handle(nth, message))
        except (TypeError, ValueError) as error:
            place = len(results) - 1 if self.system else len(results)
            system, messages = ("instructions", "input") if self.is_responses else ("system", "messages")
            error.add_note(f"in {system}" if place < 0 else f"in {messages}[{place}]")
            raise
        return results

    def refuse_unknown(self, *known: Collection[str]) -> None:
        if self.options and (unknown := set(self.options).difference(FREE_KEYWORDS, *known)):
            raise TypeError(f"we do not know what {min(unknown)}= adds to this model's prompt: leave it out")


def read_options(given: Json) -> Json:
    extra = given.get("extra_body") or {}
    if not isinstance(extra, Mapping):
        raise TypeError(f"extra_body must be a dict, not {type(extra).__name__}")
    merged = {**given, **extra, "extra_body": None}
    options = {name: _rereadable(value) for name, value in merged.items() if is_given(value)}
    if isinstance(options.get("add_generation_prompt"), str):
        raise TypeError("add_generation_prompt must be True or False, not a str")
    return options


def _system(given: Any) -> Any:
    system = _plain_named("system", given)
    _check_content("system", system)
    return system


def is_given(value: Any) -> bool:
    """OpenAI's and Anthropic's packages each have their own marks for an argument that is left out."""
    return value is not None and value is not TRUE_BY_DEFAULT and type(value).__name__ not in ("NotGiven", "Omit")


def _rereadable(value: Any, depth: int = 0) -> Any:
    """The value with a list for each iterator in it, because a request may be counted several times."""
    if depth > MAX_DEPTH:
        raise _too_deep()
    if type(value) in _SCALARS:
        return value
    if isinstance(value, Mapping):
        return {key: _rereadable(item, depth + 1) for key, item in value.items()}
    if isinstance(value, list | tuple | Iterator):
        items = [_rereadable(item, depth + 1) for item in value]
        return tuple(items) if isinstance(value, tuple) else items
    return value


def _too_deep() -> ValueError:
    return ValueError(f"the request is nested more than {MAX_DEPTH} deep")


def listed(name: str, values: Any) -> list[Any]:
    if type(values) is not list and (
        isinstance(values, str | bytes | Mapping | AbstractSet) or not isinstance(values, Iterable)
    ):
        raise TypeError(f"{name} must be a list, not {type(values).__name__}")
    return list(values)


def objects(name: str, values: Any) -> list[Json]:
    return [plain_object(f"{name}[{nth}]", value) for nth, value in enumerate(listed(name, values))]


def plain_object(name: str, value: Any) -> Json:
    return as_object(name, _plain_named(name, value))


def _plain_named(name: str, value: Any) -> Any:
    try:
        return plain(value)
    except TypeError as error:
        raise TypeError(f"{name}: {error}") from error


def as_object(name: str, value: Any) -> Json:
    if not isinstance(value, dict):
        raise TypeError(f"{name} must be a dict, not {type(value).__name__}")
    return value


def as_text(name: str, value: Any) -> str:
    if not isinstance(value, str):
        raise TypeError(f"{name} must be a str, not {type(value).__name__}")
    return value


def plain(value: Any, depth: int = 0) -> Any:
    """A copy made of JSON's types alone, which have no method that a template could do harm with."""
    if depth > MAX_DEPTH:
        raise _too_deep()
    if type(value) in _SCALARS:
        return value
    match value:
        case str():
            return str.__str__(value)
        case int():
            return int(value)
        case float():
            return float(value)
        case Mapping():
            return {plain(key, depth + 1): plain(item, depth + 1) for key, item in value.items()}
        case list() | tuple() | Iterator():
            return [plain(item, depth + 1) for item in value]
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return plain(dataclasses.asdict(value), depth + 1)
    if hasattr(value, "model_dump") and not isinstance(value, type):
        # A parsed reply holds the user's own Pydantic model, which may have dates and the like.
        mode = {"mode": "json"} if hasattr(value, "model_json_schema") else {}
        return plain(value.model_dump(exclude_none=True, **mode), depth + 1)
    raise TypeError(f"a request holds only what JSON can, and this one has a {type(value).__name__}")


def is_simple(message: Any) -> bool:
    """Whether it is a role and a text and no more, as most messages are. Nothing in it then needs converting."""
    is_pair = type(message) is dict and len(message) == 2
    return is_pair and type(message.get("role")) is str and type(message.get("content")) is str


def _message(nth: int, given: Any) -> Json:
    if is_simple(given) and given["role"]:
        # Made anew, in case a key is of a subclass of str. A template may write the keys in their order.
        return {str.__str__(key): text for key, text in given.items()}
    name = f"messages[{nth}]"
    message = {key: value for key, value in plain_object(name, given).items() if value is not None}
    if not message.get("role"):
        raise ValueError(f"{name} has no role")
    for key in ("role", "name", "refusal", "tool_call_id"):
        as_text(f"{name}[{key!r}]", message.get(key, ""))
    if not has_json_result(message):
        _check_content(f"{name}['content']", message.get("content"))
    objects(f"{name}['tool_calls']", message.get("tool_calls", []))
    if "content" not in message and message["role"] not in ("assistant", "function"):
        raise ValueError(f"{name} has no content")
    return message


def _check_content(name: str, content: Any) -> None:
    if not isinstance(content, str | list | None):
        raise TypeError(f"{name} must be a str or a list of parts, not {type(content).__name__}")
    if not isinstance(content, list):
        return
    for nth, part in enumerate(content):
        kind = as_text(f"{name}[{nth}]['type']", as_object(f"{name}[{nth}]", part).get("type"))
        if kind in ("text", "refusal"):
            as_text(f"{name}[{nth}][{kind!r}]", part.get(kind))


def has_json_result(message: Json) -> bool:
    """Whether it is a tool's result that is neither text nor parts, which only a chat template can write."""
    if message["role"] not in ("tool", "ipython"):
        return False
    content = message.get("content")
    if isinstance(content, list):
        return not all(isinstance(part, dict) and "type" in part for part in content)
    return not isinstance(content, str | None)


def content_parts(message: Json) -> list[Json]:
    if has_json_result(message):
        raise TypeError(f"a tool's content must be a str or a list of parts, not {type(message['content']).__name__}")
    content: str | list[Json] = message.get("content", [])
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def calls(message: Json) -> list[tuple[str, Any]]:
    """The name and the arguments of each call in a message of OpenAI's form."""
    found = [call.get("function") or call.get("custom") or call for call in message.get("tool_calls", [])]
    if "function_call" in message:
        found.append(as_object("function_call", message["function_call"]))
    named = ((as_text("a call's name", as_object("a call", call).get("name")), call) for call in found)
    return [(name, call.get("arguments", call.get("input", ""))) for name, call in named]


def part_of(messages: list[Json], nth: int) -> str:
    """Which of `PARTS` a message's text belongs to."""
    if messages[nth]["role"] in SYSTEM_ROLES:
        return "system"
    return "last_message" if nth == len(messages) - 1 else "history"
