"""What each of OpenAI's models adds to a request, as data.

The rules for images are those of OpenAI's images-and-vision guide. The others are inferred from recorded requests and
the counts that the API gave for them. benches/chat_accuracy.py scores them.
"""

import re
from dataclasses import dataclass, replace
from typing import Literal

from ._images import Limit, Patches, Tiles

# What a request may have and yet be counted exactly. "text" is one message of it.
Shape = Literal["text", "messages", "past reply", "name", "parts", "image"]


@dataclass(frozen=True)
class Api:
    """What one of OpenAI's two APIs adds to the text of a request, in tokens."""

    # The shapes whose count recordings bear out.
    recorded: frozenset[Shape]
    # What opens the reply.
    reply: int
    # What is added to the tools' declarations, and then by `parallel_tool_calls=False`.
    tools: int
    serial: int = 0
    # What is added by a `tool_choice` of "none", and by one that names a tool, besides the name. `None` is nothing.
    none: int = 0
    named: int | None = 6
    # What is added to a schema for the reply.
    schema: int = 0
    # The framing of a call and of a result, besides the tool's name.
    call: int = 6
    result: int = 6
    result_has_namespace: bool = False
    # What is added to a lone call that has the `id` which the server gave it.
    stored_call: int = 0
    # Calls that are made at once become one call of a tool that runs the others, and this is added. Not so if `None`.
    parallel: int | None = 0


@dataclass(frozen=True)
class Rules:
    completions: Api
    responses: Api
    images: Tiles | Patches | None
    encoding: str = "o200k_base"
    # The control tokens of a message, and what a past reply has besides.
    per_message: int = 3
    past_reply: int = 0
    name_replaces_role: bool = False
    # In Chat Completions: what heads a system message that tools follow, whether the reply's opening names its schema
    # as a past reply's does, and whether `functions=` has the form of 2023.
    system_heading: str = ""
    opens_with_schema: bool = True
    has_old_functions: bool = False
    # Whether the model reads the reasoning of earlier turns, unless `reasoning.context` says otherwise.
    keeps_reasoning: bool = False
    # Whether the server adds a prompt that no request shows.
    has_own_prompt: bool = False

    def recorded(self, completions: frozenset[Shape], responses: frozenset[Shape]) -> "Rules":
        return replace(
            self,
            completions=replace(self.completions, recorded=completions),
            responses=replace(self.responses, recorded=responses),
        )

    def unrecorded(self) -> "Rules":
        return self.recorded(_NOTHING, _NOTHING)


_NOTHING: frozenset[Shape] = frozenset()
_ONE: frozenset[Shape] = frozenset({"text"})
_SEVERAL: frozenset[Shape] = _ONE | {"messages"}
_CHAT: frozenset[Shape] = _SEVERAL | {"past reply"}
_NAMES: frozenset[Shape] = _CHAT | {"name"}
_PARTS: frozenset[Shape] = _CHAT | {"parts"}
_TEXT: frozenset[Shape] = _NAMES | _PARTS
_IMAGE: frozenset[Shape] = _TEXT | {"image"}

_GPT_4O = Rules(
    completions=Api(_TEXT, reply=3, tools=-1),
    responses=Api(_PARTS, reply=3, tools=-3, none=1, schema=1, result=4, stored_call=3, parallel=None),
    images=Tiles(85, 170),
)
_GPT_4 = Rules(
    completions=replace(_GPT_4O.completions, recorded=_NAMES, none=1),
    responses=replace(_GPT_4O.responses, recorded=_NOTHING, reply=2),
    images=None,
    encoding="cl100k_base",
    has_old_functions=True,
)
_O = Rules(
    completions=replace(_GPT_4O.completions, recorded=_NOTHING, reply=2, tools=0),
    responses=replace(_GPT_4O.responses, recorded=_NOTHING, reply=2),
    images=Tiles(75, 150),
)
_GPT_5 = Rules(
    # With tools it is given instructions that we cannot see. The Responses API bills them only if calls are serial.
    completions=Api(_TEXT, reply=2, tools=81, named=None, call=10, result=8),
    responses=Api(
        _PARTS, reply=2, tools=3, serial=78, named=None, call=7, result=8, result_has_namespace=True, parallel=4
    ),
    images=Tiles(70, 140),
    past_reply=2,
    system_heading="# Instructions\n\n",
    opens_with_schema=False,
)
_GPT_5_2 = replace(_GPT_5, responses=replace(_GPT_5.responses, call=10))
_GPT_5_6 = replace(_GPT_5_2, keeps_reasoning=True)

_SMALL = Limit(512)
_OLD = Limit(2048, 1536)
_HIGH = Limit(2048, 2500)
_WIDE = Limit(2048, 6144)
_LARGE = Limit(6000, 10_000)
_WHOLE = Limit(65_535)

# A name is looked up whole, without its date. Failing that, as with "gpt-5.2-pro", it follows the first row that it
# begins with, and its count is an estimate.
_MODELS = {
    r"gpt-35?(\.5)?-turbo-0301": replace(_GPT_4, per_message=4, name_replaces_role=True),
    r"gpt-35?(\.5)?(-turbo)?(-16k)?(-0613|-1106|-0125)?": _GPT_4,
    r"gpt-4-(turbo(-preview)?|(1106-)?vision-preview)": replace(_GPT_4, images=Tiles(85, 170)),
    r"gpt-4(-0613)?": _GPT_4.recorded(_NAMES, _ONE),
    r"gpt-4(-32k)?(-0314|-0613|-1106-preview|-0125-preview)?": _GPT_4,
    r"gpt-4o-mini": replace(_GPT_4O, images=Tiles(2833, 5667)).recorded(_IMAGE, _PARTS),
    r"gpt-4o": _GPT_4O.recorded(_IMAGE, _PARTS),
    r"gpt-4\.1-mini": replace(_GPT_4O, images=Patches(1.62, auto=_WIDE)),
    r"gpt-4\.1-nano": replace(_GPT_4O, images=Patches(2.46, auto=_OLD)),
    r"gpt-4\.1|gpt-4\.5(-preview)?|chatgpt-4o(-latest)?": _GPT_4O,
    r"gpt-(audio|realtime)|computer-use": replace(_GPT_4O, has_own_prompt=True).unrecorded(),
    r"o1-(mini|preview)": replace(_O, completions=replace(_O.completions, reply=10), images=None),
    r"o3-mini": replace(_O, images=None).recorded(_CHAT, _ONE),
    r"o4-mini": replace(_O, images=Patches(1.72, auto=_OLD)).recorded(_ONE, _SEVERAL),
    r"codex-mini": replace(_O, images=Patches(1.72, auto=_OLD)),
    r"o1|o3": _O,
    r"gpt-5-nano": replace(_GPT_5, images=Patches(1.5, auto=_OLD)),
    r"gpt-5(\.1)?-mini": replace(_GPT_5, images=Patches(1.2, auto=_OLD)),
    r"gpt-5(\.1)?": _GPT_5,
    r"gpt-5\.2": replace(_GPT_5_2, images=Patches(1.2, auto=_WIDE)),
    r"gpt-5\.3": replace(_GPT_5_2, images=Patches(1.2, auto=_WIDE)).unrecorded(),
    r"gpt-5\.4(-mini|-nano)?": replace(_GPT_5_2, images=Patches(1.2, auto=_HIGH, low=_WIDE, original=_LARGE)),
    r"gpt-5\.5": replace(_GPT_5_2, images=Patches(1.2, auto=_LARGE, low=_SMALL, high=_HIGH)),
    r"gpt-5\.6(-sol|-terra|-luna)?": replace(_GPT_5_6, images=Patches(1.2, auto=_WHOLE, low=_SMALL, high=_HIGH)),
    # These are newer than any recording, and tiktoken lacks most of them: even their vocabulary is a guess.
    r"gpt-(5\w*|[5-9](\.\d+)?|daybreak|rosalind)": replace(
        _GPT_5_6, images=Patches(1.2, auto=_WHOLE, low=_SMALL, high=Limit(65_535, 2500))
    ).unrecorded(),
}
# The date of the newest snapshot that is recorded.
_NEWEST = "2026-04-23"
_DATED = re.compile(r"(.*)-(\d{4}-\d\d-\d\d)")
_NOT_CHAT = re.compile(r"gpt-35?(\.5)?-turbo-instruct")
_OWN_PROMPT = re.compile(r"-(search|deep-research|audio|realtime|transcribe|tts)")


def rules_for(model: str) -> Rules | None:
    """`None` if this is not one of OpenAI's chat models."""
    base = model.removeprefix("ft:").partition(":")[0]
    dated = _DATED.fullmatch(base)
    name, date = dated.groups() if dated else (base, "")
    if _NOT_CHAT.match(name):
        return None
    for pattern, rules in _MODELS.items():
        if re.fullmatch(pattern, name):
            return rules if date <= _NEWEST else rules.unrecorded()
    for pattern, rules in _MODELS.items():
        if re.match(f"(?:{pattern})-", name):
            return (replace(rules, has_own_prompt=True) if _OWN_PROMPT.search(name) else rules).unrecorded()
    return None
