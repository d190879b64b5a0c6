"""The input tokens of a request to OpenAI, by the rules of its model."""

from dataclasses import dataclass
from functools import cached_property

from ..core import Encoding
from . import _responses
from ._calls import Calls
from ._images import read_image
from ._request import (
    PARTS,
    ROLES,
    SYSTEM_ROLES,
    Count,
    Json,
    Request,
    calls,
    content_parts,
    is_simple,
    objects,
    part_of,
    plain,
    plain_object,
)
from ._rules import Rules, Shape
from ._tools import declarations, format_section, functions_in, reply_format

_KEYWORDS = ("functions", "function_call", "tool_choice", "response_format", "web_search_options")
# These may change the prompt, and no recording has them.
_UNRECORDED = frozenset({"access_programs", "context_management", "image", "verbosity"})
_RESULT_ROLES = ("tool", "function")
_FIELDS = {"role", "content", "name", "tool_calls", "annotations"}
# The least that `reasoning.mode="pro"` adds.
_PRO = 1500
# The characters of encrypted reasoning that hold none of it, and about how many each token of it takes.
_ENVELOPE = 1000
_CHARACTERS_A_TOKEN = 6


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
        tally = _Tally(self, request)
        if request.options:
            tally.read_options()
        request.map_messages(tally.add_message)
        if tally.calls:
            tally.calls.finish()
        if request.tools or request.options:
            tally.add_definitions()
        return Count(sum(tally.parts.values()), tally.exact, tally.parts, tally.unseen)


class _Tally:
    def __init__(self, model: OpenAI, request: Request) -> None:
        self.model = model.name
        self.rules = model.rules
        self.api = self.rules.responses if request.is_responses else self.rules.completions
        self.tokens = model.encoding.count
        self.request = request
        self.messages = request.conversation()
        self.parts = dict.fromkeys(PARTS, 0)
        self.parts["framing"] = self.api.reply
        self.exact = ("text" if len(self.messages) == 1 else "messages") in self.api.recorded
        self.unseen: tuple[str, ...] = ("the model's own prompt",) if self.rules.has_own_prompt else ()
        self.calls: Calls | None = None
        self.keeps_reasoning = self.rules.keeps_reasoning
        # The schema for the reply, and what a reply's heading takes to name it.
        self.schema: Json = {}
        self.schema_name = 0

    def note_shape(self, shape: Shape) -> None:
        self.exact &= shape in self.api.recorded

    def note_unseen(self, what: str) -> None:
        self.exact = False
        if what not in self.unseen:
            self.unseen += (what,)

    def read_options(self) -> None:
        options = self.request.options
        if self.request.is_responses:
            self.request.refuse_unknown(_responses.KEYWORDS)
            self.read_reasoning(plain_object("reasoning", options.get("reasoning", {})))
        elif "input" in options:
            raise TypeError("give messages for Chat Completions or input= for the Responses API, and not both")
        else:
            self.request.refuse_unknown(_KEYWORDS)
        self.exact &= _UNRECORDED.isdisjoint(options)
        if "web_search_options" in options:
            self.note_unseen("web search")
        if "response_format" in options:
            self.schema = reply_format(options["response_format"])
        if self.schema and not self.request.is_responses:
            self.schema_name = 2 + self.tokens(self.schema.get("name", ""))

    def read_reasoning(self, reasoning: Json) -> None:
        self.exact &= not reasoning.get("experimental") and reasoning.get("mode") in (None, "standard")
        if reasoning.get("context") in ("all_turns", "current_turn"):
            self.keeps_reasoning = reasoning["context"] == "all_turns"
        if reasoning.get("mode") == "pro":
            self.note_unseen("pro mode")
            self.parts["framing"] += _PRO

    def add_message(self, nth: int, message: Json) -> None:
        role = message["role"]
        if role not in ROLES:
            raise ValueError(f"OpenAI's roles are {', '.join(ROLES)}, and not {role!r}")
        part = part_of(self.messages, nth)
        if role not in _RESULT_ROLES and is_simple(message):
            self.parts[part] += self.tokens(message["content"])
            self.add_heading(role)
            return
        if "audio" in message:
            raise ValueError("we cannot count a message's audio")
        if _responses.REASONING in message:
            self.add_reasoning(nth, part)
            return
        made = calls(message)
        self.exact &= message.keys() <= _FIELDS and "content" in message and role not in _RESULT_ROLES and not made
        text = _text_of(message)
        said = self.tokens(text) + self.other_parts(message)
        self.parts[part] += said
        if role in _RESULT_ROLES:
            self.past_calls().add_result(message, text)
        elif said or not made:
            self.add_heading(role)
            self.add_name(message)
        if made:
            # The Responses API has an item for each of the calls that were made at once.
            joins = self.request.is_responses and nth > 0 and "tool_calls" in self.messages[nth - 1]
            self.past_calls().add(message, part, joins=joins)

    def add_heading(self, role: str) -> None:
        # Each role is one token.
        self.parts["framing"] += self.rules.per_message + 1
        if role == "assistant":
            self.note_shape("past reply")
            self.parts["framing"] += self.rules.past_reply + self.schema_name

    def add_name(self, message: Json) -> None:
        if "name" not in message:
            return
        self.note_shape("name")
        name = message["name"]
        if self.rules.name_replaces_role:
            self.parts["framing"] += self.tokens(name) - 1
            return
        # The published rule is one token and the name. That token is a colon, which merges with a few names. Of those,
        # only "user" is recorded.
        added = self.tokens(f":{name}")
        self.parts["framing"] += added
        self.exact &= name == "user" or (added == 1 + self.tokens(name) and name != message["role"])

    def other_parts(self, message: Json) -> int:
        """The tokens of what is not text."""
        kinds = [part["type"] for part in content_parts(message)]
        if other := next((kind for kind in kinds if kind not in ("text", "refusal", "image_url")), None):
            raise ValueError(f"we cannot count a part of the type {other!r}: only text and image_url")
        if kinds.count("text") > 1:
            self.note_shape("parts")
        # Where text and images mix, only one of each is recorded.
        self.exact &= set(kinds) <= {"text"} or sorted(kinds) in (["image_url"], ["image_url", "text"])
        return sum(self.image(part) for part in content_parts(message) if part["type"] == "image_url")

    def image(self, part: Json) -> int:
        rule = self.rules.images
        if rule is None:
            raise ValueError(f"{self.model} takes no images")
        size, detail = read_image(part.get("image_url"))
        self.note_shape("image")
        if size is None and not rule.is_fixed(detail):
            self.note_unseen("an image's size")
        return rule.tokens(size, detail)

    def past_calls(self) -> Calls:
        self.calls = self.calls or Calls(self.api, self.tokens, self.parts)
        return self.calls

    @cached_property
    def last_question(self) -> int:
        return max((nth for nth, message in enumerate(self.messages) if message["role"] == "user"), default=-1)

    def add_reasoning(self, nth: int, part: str) -> None:
        """The server may drop the reasoning of earlier turns. The length of the rest shows through its encryption."""
        self.note_unseen("reasoning")
        if self.keeps_reasoning or nth > self.last_question:
            encrypted = self.messages[nth][_responses.REASONING]
            self.parts[part] += max(0, len(encrypted) - _ENVELOPE) // _CHARACTERS_A_TOKEN

    def add_definitions(self) -> None:
        """The tools, and the schema for the reply."""
        options = self.request.options
        functions = functions_in(self.request.tools + objects("functions", options.get("functions", [])))
        sections = []
        if functions:
            sections.append(declarations(functions, is_old=self.rules.has_old_functions and not self.request.tools))
            self.parts["tools"] += self.api.tools + self.choice(functions)
            if options.get("parallel_tool_calls") is False:
                self.parts["tools"] += self.api.serial
        if self.schema:
            sections.append(format_section(self.schema))
            self.parts["tools"] += self.api.schema
            if self.rules.opens_with_schema and not functions:
                self.parts["tools"] += self.schema_name
        if not sections:
            return
        self.exact = False
        # The Responses API counts each alone. In Chat Completions they follow the first system message, or make one.
        if self.request.is_responses:
            self.parts["tools"] += sum(map(self.tokens, sections))
        elif self.messages[0]["role"] in SYSTEM_ROLES:
            text = _text_of(self.messages[0])
            joined = "\n\n".join([self.rules.system_heading + text, *sections])
            self.parts["tools"] += self.tokens(joined) - self.tokens(text)
        else:
            self.parts["tools"] += self.tokens("\n\n".join(sections))
            self.add_heading("system")

    def choice(self, functions: list[Json]) -> int:
        options = self.request.options
        match plain(options.get("tool_choice") or options.get("function_call")):
            case "none":
                return self.api.none
            case {"name": str(name)} if "function_call" in options:
                return 4 + self.tokens(name)
            case {"function": {"name": str(name)}} | {"custom": {"name": str(name)}} | {"name": str(name)}:
                return self.forced_call(name)
            case "required" if self.request.is_responses and len(functions) == 1:
                return self.forced_call(functions[0]["name"])
        return 0

    def forced_call(self, name: str) -> int:
        return 0 if self.api.named is None else self.api.named + self.tokens(f"functions.{name}")


def _text_of(message: Json) -> str:
    """The parts are joined before they are encoded."""
    texts = (part[part["type"]] for part in content_parts(message) if part["type"] in ("text", "refusal"))
    return "".join([*texts, message.get("refusal", "")])
