"""Chooses the messages that fit a budget."""

from bisect import bisect_left
from collections.abc import Callable

from ._request import SYSTEM_ROLES, Json, content_parts, has_json_result
from ._responses import REASONING


def choose(messages: list[Json], tokens: Callable[[list[int]], int], budget: int, *, user_first: bool) -> list[int]:
    """The places of the messages to keep. `tokens` counts a request of only those at some places."""
    counted: dict[tuple[int, ...], int] = {}

    def fits(kept: list[int]) -> bool:
        if tuple(kept) not in counted:
            counted[tuple(kept)] = tokens(kept)
        return counted[tuple(kept)] <= budget

    everything = [*range(len(messages))]
    if fits(everything):
        return everything
    starts = _starts(messages)
    system = [nth for nth in everything if messages[nth]["role"] in SYSTEM_ROLES]
    question = None
    if user_first and (questions := [start for start in starts if messages[start]["role"] == "user"]):
        # A long run of tool calls may follow the last question. That stays, and the calls are cut.
        question = questions[-1]
        starts = questions + [start for start in starts if start > question]

    def kept_from(start: int) -> list[int]:
        return sorted({*system, *everything[start:], *([] if question is None else [question])})

    least = kept_from(starts[-1]) if starts else everything
    if not fits(least):
        raise ValueError(
            f"the system prompt, the tools and the last turn need {counted[tuple(least)]} tokens, "
            f"and max_input_tokens is {budget}"
        )
    # The search ends on a start that it has counted, so the result fits even if a longer request can count less.
    return kept_from(starts[bisect_left(starts, True, hi=len(starts) - 1, key=lambda start: fits(kept_from(start)))])


def _starts(messages: list[Json]) -> list[int]:
    """The places where the history may begin, with no result parted from its call, nor a reply from its reasoning."""
    starts: list[int] = []
    made_at: dict[str, int] = {}
    last_reply = None
    follows_reasoning = False
    for nth, message in enumerate(messages):
        role = message["role"]
        blocks = [] if has_json_result(message) else content_parts(message)
        answered = [block.get("tool_use_id") for block in blocks if role == "user" and "tool_use_id" in block]
        if role in ("tool", "function", "ipython"):
            answered.append(message.get("tool_call_id"))
        if answered:
            # A result with no ID answers the latest reply.
            calls = [made_at.get(str(id), last_reply) for id in answered]
            earliest = min((call for call in calls if call is not None), default=nth)
            del starts[bisect_left(starts, earliest + 1) :]
        elif role not in SYSTEM_ROLES and not (role == "assistant" and follows_reasoning):
            starts.append(nth)
        # In the Responses API, a reply is several items, and the others need the reasoning that they came from.
        follows_reasoning = REASONING in message or (role == "assistant" and follows_reasoning)
        if role == "assistant":
            last_reply = nth
            made_at |= {str(call["id"]): nth for call in (*message.get("tool_calls", ()), *blocks) if "id" in call}
    return starts
