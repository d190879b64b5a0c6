"""Chat requests: count their tokens, fit them to a budget, and turn them into an open model's prompt.

>>> tokmill.chat.count([{"role": "user", "content": "Good morning"}], "gpt-4o").total
9
"""

import dataclasses as _dataclasses
import operator as _operator
import typing as _typing
from collections import abc as _abc

from . import _fit, _models, _request, _responses
from ._request import Count

__all__ = ["Count", "count", "encode", "fit", "render"]

Count.__module__ = __name__
_Message = _typing.TypeVar("_Message")


def count(
    messages: _abc.Iterable[object] | None = None,
    model: _models.Model | None = None,
    tools: _abc.Iterable[object] | None = None,
    *,
    input: str | _abc.Iterable[object] | None = None,
    system: object = None,
    encoding: _models.Model | None = None,
    client: object = None,
    **request: object,
) -> Count:
    """The input tokens of a request, with the keywords of OpenAI's Chat Completions or, with `input`, its Responses.

    An open model is counted by its chat template: name it, or pass its tokenizer as `encoding`. Claude needs `client`,
    an `anthropic.Anthropic`, and only then does the request leave the machine. A part that cannot be counted, such as
    audio or a stored response, raises ValueError.
    """
    read = _read(messages, input, tools, system, request)
    return _models.counter(model, encoding, client, read).count(read)


@_typing.overload
def fit(  # type: ignore[overload-overlap]  # A str is an iterable too.
    messages: None = None,
    model: _models.Model | None = None,
    *,
    max_input_tokens: int,
    input: str,
    **request: object,
) -> str: ...


@_typing.overload
def fit(
    messages: _abc.Iterable[_Message] | None = None,
    model: _models.Model | None = None,
    *,
    max_input_tokens: int,
    input: _abc.Iterable[_Message] | None = None,
    tools: _abc.Iterable[object] | None = None,
    system: object = None,
    encoding: _models.Model | None = None,
    client: object = None,
    **request: object,
) -> list[_Message]: ...


def fit(
    messages: _abc.Iterable[object] | None = None,
    model: _models.Model | None = None,
    *,
    max_input_tokens: int,
    input: str | _abc.Iterable[object] | None = None,
    tools: _typing.Any = None,
    system: object = None,
    encoding: _typing.Any = None,
    client: object = None,
    **request: object,
) -> str | list[_typing.Any]:
    """The system messages, and as many of the newest others as keep `count` within `max_input_tokens`.

    They are the very objects of `messages` or `input`. A tool call, its reasoning and its results stay or go together.
    Raises ValueError if even the last turn does not fit. An `input` that is a string is one turn, and comes back as is.
    """
    if not hasattr(max_input_tokens, "__index__"):
        raise TypeError(f"max_input_tokens must be an int, not {type(max_input_tokens).__name__}")
    budget = _operator.index(max_input_tokens)
    given: _typing.Any
    if messages is None:
        given = input if isinstance(input, str) or not _request.is_given(input) else _request.listed("input", input)
        read = _read(None, given, tools, system, request)
    else:
        given = _request.listed("messages", messages)
        read = _read(given, input, tools, system, request)
    counter = _models.counter(model, encoding, client, read)

    def tokens(kept: list[int]) -> int:
        return counter.total(_dataclasses.replace(read, messages=[read.messages[nth] for nth in kept]))

    kept = _fit.choose(read.messages, tokens, budget, user_first=counter.needs_user_first(read))
    return given if isinstance(given, str) else [given[nth] for nth in kept]


def render(
    messages: _abc.Iterable[object],
    model: _models.Model | None = None,
    tools: _abc.Iterable[object] | None = None,
    *,
    system: object = None,
    encoding: _models.Model | None = None,
    add_generation_prompt: bool = _request.TRUE_BY_DEFAULT,
    **request: object,
) -> str:
    """An open model's prompt as text. In that, a message can pass for a control token: get the IDs from `encode`.

    `add_generation_prompt` is True by default, unless `continue_final_message=True` leaves the last message open.
    """
    read = _request.Request.read(messages, tools, system, request | {"add_generation_prompt": add_generation_prompt})
    return _models.open_model(model, encoding, read).render(read)


def encode(
    messages: _abc.Iterable[object],
    model: _models.Model | None = None,
    tools: _abc.Iterable[object] | None = None,
    *,
    system: object = None,
    encoding: _models.Model | None = None,
    add_generation_prompt: bool = _request.TRUE_BY_DEFAULT,
    **request: object,
) -> list[int]:
    """The IDs of an open model's prompt. Only the template writes control tokens: a message that spells one is text."""
    read = _request.Request.read(messages, tools, system, request | {"add_generation_prompt": add_generation_prompt})
    return _models.open_model(model, encoding, read).encode(read)


def _read(
    messages: _abc.Iterable[object] | None,
    input: object,
    tools: _abc.Iterable[object] | None,
    system: object,
    request: _request.Json,
) -> _request.Request:
    if messages is None:
        return _responses.read(input, tools, system, request)
    # Beside messages, it can only be a variable of a chat template.
    return _request.Request.read(messages, tools, system, request if input is None else request | {"input": input})
