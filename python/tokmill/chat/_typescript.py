"""A tool's JSON Schema as the TypeScript that OpenAI's models are shown."""

import json
from typing import Any, NamedTuple

from ._request import Json, as_text

# References can make a short schema stand for a huge one. These bound all the tools of a request, once expanded. A
# type's characters include those of the types in it.
MAX_TYPES = 200_000
MAX_CHARACTERS = 50_000_000
# Each takes up to four of the thousand frames that Python allows.
MAX_LEVELS = 150

_BOUNDS = ("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf")
# The keywords that are noted after a type.
CONSTRAINTS = {
    "string": ("minLength", "maxLength", "pattern", "format"),
    "integer": _BOUNDS,
    "number": _BOUNDS,
    "array": ("minItems", "maxItems"),
}


class _Type(NamedTuple):
    """A type's text, with the comments that go above it and the notes that go after it."""

    above: list[str]
    text: str
    notes: list[str]

    def lines(self, before: str = "", after: str = "") -> list[str]:
        notes = f" // {', '.join(self.notes)}" if self.notes else ""
        return [*self.above, f"{before}{self.text}{after}{notes}"]

    def is_bare(self) -> bool:
        return not self.above and not self.notes and "\n" not in self.text


def comment(description: Any) -> list[str]:
    lines = (line.strip() for line in as_text("a description", description or "").splitlines())
    return [f"// {line}" for line in lines if line]


def _literal(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)


def _above(schema: Json) -> list[str]:
    title = comment(str(schema.get("title") or ""))
    description = comment(schema.get("description"))
    lines = [*title, "//", *description] if title and description else title + description
    examples = schema.get("examples")
    if isinstance(examples, list) and examples:
        lines += ["// Examples:", *(f"// - {_literal(example)}" for example in examples)]
    return lines


def _notes(schema: Json) -> list[str]:
    keys = ["default", *CONSTRAINTS.get(str(schema.get("type")), ())]
    values = {key: schema[key] for key in keys if key in schema}
    return [f"{key}: /{value}/" if key == "pattern" else f"{key}: {_literal(value)}" for key, value in values.items()]


class Writer:
    def __init__(self, is_old: bool) -> None:
        self.is_old = is_old
        self.types = 0
        self.characters = 0
        self.levels = 0
        self.root: Json = {}
        self.open_references: list[str] = []

    def argument(self, schema: Json) -> str:
        """What goes between a function's brackets."""
        self.root = schema
        written = self.type_of(schema | {"type": "object"}, 0)
        return "_: " + "\n".join(written.lines()) if written.text.startswith("{") else ""

    def type_of(self, schema: Any, depth: int) -> _Type:
        """`depth` counts the objects around it, whereas `levels` counts every kind of nesting."""
        self.types += 1
        self.characters += len(repr(schema))
        if self.types > MAX_TYPES or self.characters > MAX_CHARACTERS or self.levels > MAX_LEVELS:
            raise ValueError(
                f"a tool's schema expands to over {MAX_TYPES:,} types, {MAX_CHARACTERS:,} characters "
                f"or {MAX_LEVELS} levels"
            )
        if not isinstance(schema, dict):
            return _Type([], "any", [])
        self.levels += 1
        if isinstance(schema.get("$ref"), str):
            written = self.referred(schema, depth)
        else:
            is_described = not self.is_old or depth == 1
            written = _Type(_above(schema) if is_described else [], self.text_of(schema, depth), _notes(schema))
        self.levels -= 1
        return written

    def text_of(self, schema: Json, depth: int) -> str:
        match schema:
            case {"const": value} if not (self.is_old and "type" in schema):
                return _literal(value)
            case {"enum": list(values)}:
                return " | ".join(map(_literal, values))
            case {"anyOf": list(choices)} | {"oneOf": list(choices)} | {"allOf": list(choices)}:
                return self.union(choices, depth)
            case {"type": list(kinds)}:
                # Each choice repeats the comments.
                return self.union([schema | {"type": kind} for kind in kinds], depth)
            case {"type": "array"}:
                item = self.type_of(schema.get("items"), depth)
                if item.is_bare() or self.is_old:
                    return f"{item.text}[]"
                return "\n".join(["Array<", *item.lines(), ">"])
            case {"type": "string" | "integer" | "number" | "boolean" | "null" as kind}:
                return str(kind)
            case {"properties": dict(properties)} if properties:
                return self.fields(schema, depth)
            case {"additionalProperties": dict(values)} if depth:
                return f"{{ [key: string]: {self.type_of(values, depth + 1).text} }}"
            case {"type": "object"}:
                return "object"
        return "any"

    def union(self, choices: list[Any], depth: int) -> str:
        types = [self.type_of(choice, depth) for choice in choices]
        if self.is_old or all(each.is_bare() for each in types):
            return " | ".join(each.text for each in types)
        return "\n".join(["", *(line for each in types for line in each.lines(" | ")), ""])

    def referred(self, schema: Json, depth: int) -> _Type:
        reference = schema["$ref"]
        target: Any = self.root
        for key in reference.split("/")[1:]:
            target = target.get(key) if isinstance(target, dict) else None
        if reference in self.open_references or not isinstance(target, dict):
            target = {}
        self.open_references.append(reference)
        written = self.type_of(target | {key: value for key, value in schema.items() if key != "$ref"}, depth)
        self.open_references.pop()
        return written

    def fields(self, schema: Json, depth: int) -> str:
        indent = "  " * depth if self.is_old else ""
        required = set(map(str, schema["required"])) if isinstance(schema.get("required"), list) else set()
        lines = []
        is_bare = not self.is_old
        for name, field in schema["properties"].items():
            written = self.type_of(field, depth + 1)
            is_bare &= written.is_bare()
            space = "" if written.text.startswith("\n") else " "
            lines += written.lines(f"{indent}{name}{'' if name in required else '?'}:{space}", ",")
        if is_bare:
            return "{ " + " ".join(lines).removesuffix(",") + " }"
        return "\n".join(["{", *lines, "}"])
