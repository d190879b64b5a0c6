"""What past calls of tools, and their results, add to a request to OpenAI."""

import json
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from ._request import Json, calls, plain
from ._rules import Api
from ._tools import as_json, compact

_PARALLEL = "multi_tool_use.parallel"


@dataclass
class _Batch:
    """Calls that were made at once, and their results. Each has its tool's name."""

    part: str
    # Whether it has the `id` of an item that the server made.
    is_stored: bool
    # Whether it is a message's `function_call`.
    is_legacy: bool
    made: list[tuple[str, Any]] = field(default_factory=list)
    results: list[tuple[str, str]] = field(default_factory=list)


class Calls:
    """Adds to `parts` all but the text of the results. How those are framed depends on the whole batch."""

    def __init__(self, api: Api, tokens: Callable[[str], int], parts: dict[str, int]) -> None:
        self.api = api
        self.tokens = tokens
        self.parts = parts
        self.batches: list[_Batch] = []
        # A result is headed by its tool's name, which only the call has.
        self.called: dict[str, tuple[str, _Batch]] = {}

    def add(self, message: Json, part: str, *, joins: bool) -> None:
        """`joins` says that these calls were made at once with the last."""
        made = calls(message)
        given = message.get("tool_calls", [])
        if not joins:
            is_stored = any("id" in (call.get("function") or ()) for call in given)
            self.batches.append(_Batch(part, is_stored, is_legacy=not given))
        batch = self.batches[-1]
        batch.made += made
        for call, (name, _) in zip(given, made, strict=False):
            self.called[str(call.get("id"))] = name, batch

    def add_result(self, message: Json, text: str) -> None:
        if message["role"] == "function":
            self.parts["framing"] += 3 + self.tokens(message.get("name", "function"))
        elif called := self.called.get(message.get("tool_call_id", "")):
            name, batch = called
            batch.results.append((name, text))
        else:
            self.parts["framing"] += self.result_heading(message.get("name", "tool"))

    def finish(self) -> None:
        for batch in self.batches:
            if len(batch.made) > 1 and self.api.parallel is not None:
                self.add_parallel(batch)
            else:
                self.add_each(batch)

    def add_each(self, batch: _Batch) -> None:
        for name, arguments in batch.made:
            # The server writes the arguments anew, without blanks.
            self.parts[batch.part] += self.tokens(as_json(arguments if batch.is_legacy else _parsed(arguments)))
            self.parts["framing"] += self.api.call + self.tokens(f"functions.{name}")
        for name, _ in batch.results:
            self.parts["framing"] += self.result_heading(name)
        if batch.is_stored and len(batch.made) == 1:
            self.parts["framing"] += self.api.stored_call

    def add_parallel(self, batch: _Batch) -> None:
        uses = [{"recipient_name": f"functions.{name}", "parameters": _parsed(given)} for name, given in batch.made]
        self.parts[batch.part] += self.tokens(compact({"tool_uses": uses}))
        self.parts["framing"] += self.api.call + self.tokens(_PARALLEL) + (self.api.parallel or 0)
        if texts := [text for _, text in batch.results]:
            quoting = self.tokens(f"[{', '.join(map(_as_element, texts))}]") - sum(map(self.tokens, texts))
            self.parts["framing"] += self.api.result + self.tokens(_PARALLEL) + quoting

    def result_heading(self, name: str) -> int:
        return self.api.result + self.tokens(f"functions.{name}" if self.api.result_has_namespace else name)


def _as_element(result: str) -> str:
    """The results of a parallel call are one JSON array."""
    value = _parsed(result)
    return json.dumps(value, ensure_ascii=value is not result)


def _parsed(text: Any) -> Any:
    """What it stands for, if it is JSON that is not too deep to write again."""
    with suppress(TypeError, ValueError, RecursionError):
        return plain(json.loads(text))
    return text
