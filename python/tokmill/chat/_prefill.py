"""`continue_final_message`: the prompt ends inside the last message, for the model to go on from there.

A tag is put after that message's text, and the prompt is cut where the template writes it.
"""

from typing import Any

from ._request import Json

REASONING_FIELDS = ("reasoning_content", "thinking", "reasoning")
# If the template trims the space at its end, it would have trimmed the text too.
_TAG = "THE_MESSAGE_GOES_ON_HERE "


def tagged(message: Json, field: Any, source: str) -> Json:
    """`field` is True, or the name of the field to continue. `source` is the template's."""
    name = field if isinstance(field, str) else "content"
    value = message.get(name)
    if value is None:
        raise ValueError(f"continue_final_message needs a last message that has {name!r}")
    # Templates read reasoning under several names.
    names = [other for other in REASONING_FIELDS if message.get(other) == value] if name in REASONING_FIELDS else [name]
    if not any(other in source for other in names):
        raise ValueError(f"continue_final_message cannot continue {name!r}, which the chat template does not read")
    if isinstance(value, str):
        return message | dict.fromkeys(names, value + _TAG)
    if not (isinstance(value, list) and value and isinstance(value[-1], dict) and "text" in value[-1]):
        raise ValueError(f"continue_final_message needs text at the end of the last message's {name!r}")
    return message | {name: [*value[:-1], value[-1] | {"text": value[-1]["text"] + _TAG}]}


def cut(prompt: str) -> str:
    start, tag, rest = prompt.rpartition(_TAG.rstrip())
    if not tag:
        raise ValueError("continue_final_message cannot continue a message that the chat template leaves out")
    return start if rest.startswith(" ") else start.rstrip()
