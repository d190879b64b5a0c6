"""Tool definitions as OpenAI's models are shown them: TypeScript declarations. The form is inferred, not published."""

import json
from typing import Any

from ._request import Json, as_object, as_text

# References can make a short schema stand for a huge one. These bound all the tools of a request, once expanded. A
# type's characters include those of the types in it.
MAX_TYPES = 200_000
MAX_CHARACTERS = 50_000_000
# Each takes up to four of the thousand frames that Python allows.
MAX_LEVELS = 150


def compact(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def as_json(value: Any) -> str:
    """A call's arguments come as JSON or as what it stands for."""
    return value if isinstance(value, str) else compact(value)


def function_of(tool: Json) -> Json:
    """A function's definition, out of any of the wrappings in use."""
    kind = tool.get("type", "function")
    if kind not in ("function", "custom"):
        raise ValueError(f"we cannot count a tool of the type {kind!r}: its prompt is the provider's own")
    function = as_object(f"a tool's {kind}", tool.get(kind, tool))
    as_text("a tool's name", function.get("name"))
    return function


def declarations(functions: list[Json], *, legacy: bool) -> str:
    """`legacy` is the form of `functions=`, in which nested fields are indented and lose their descriptions."""
    lines = ["# Tools", "", "## functions", "", "namespace functions {", ""]
    writer = _Writer(legacy)
    for function in functions:
        schema = as_object("a tool's parameters", function.get("parameters") or function.get("input_schema") or {})
        fields = writer.parameters(schema)
        argument = f"_: {fields}" if fields.startswith("{") else ""
        lines += [*comment(function.get("description")), f"type {function['name']} = ({argument}) => any;", ""]
        if "format" in function:
            lines.append(compact(function["format"]))
    return "\n".join([*lines, "} // namespace functions"])


def comment(description: Any) -> list[str]:
    """Only the first line is marked as a comment."""
    lines = [line.strip() for line in as_text("a description", description or "").strip().splitlines()]
    return [f"// {lines[0]}", *lines[1:]] if lines else []


class _Writer:
    def __init__(self, legacy: bool) -> None:
        self.legacy = legacy
        self.types = 0
        self.characters = 0
        self.levels = 0
        self.root: Json = {}
        self.open_references: list[str] = []

    def parameters(self, schema: Json) -> str:
        self.root = schema
        return self.type_of(schema | {"type": "object"}, 0)

    def type_of(self, schema: Any, depth: int) -> str:
        """`depth` counts the objects around it, whereas `levels` counts every kind of nesting."""
        self.types += 1
        self.characters += len(repr(schema))
        if self.types > MAX_TYPES or self.characters > MAX_CHARACTERS or self.levels > MAX_LEVELS:
            raise ValueError(
                f"a tool's schema expands to over {MAX_TYPES:,} types, {MAX_CHARACTERS:,} characters "
                f"or {MAX_LEVELS} levels"
            )
        self.levels += 1
        written = self.write(schema, depth)
        self.levels -= 1
        return written

    def write(self, schema: Any, depth: int) -> str:
        match schema:
            case {"$ref": str(reference)}:
                return self.referred(reference, depth)
            case {"const": value} if "type" not in schema:
                return compact(value)
            case {"enum": list(values)}:
                return " | ".join(map(compact, values))
            case {"anyOf": list(choices)} | {"oneOf": list(choices)} | {"allOf": list(choices)}:
                return " | ".join(self.type_of(choice, depth) for choice in choices)
            case {"type": list(kinds)}:
                return " | ".join(self.type_of(schema | {"type": kind}, depth) for kind in kinds)
            case {"type": "array"}:
                return self.type_of(schema.get("items"), depth) + "[]"
            case {"type": "integer"}:
                return "number"
            case {"type": "string" | "number" | "boolean" | "null" as kind}:
                return str(kind)
            case {"properties": dict(properties)} if properties:
                return self.fields(schema, depth)
            case {"type": "object"}:
                return "object"
        return "any"

    def referred(self, reference: str, depth: int) -> str:
        if reference in self.open_references:
            return "any"
        target: Any = self.root
        for key in reference.split("/")[1:]:
            target = target.get(key) if isinstance(target, dict) else None
        self.open_references.append(reference)
        written = self.type_of(target, depth)
        self.open_references.pop()
        return written

    def fields(self, schema: Json, depth: int) -> str:
        lines = []
        indent = "  " * depth if self.legacy else ""
        required = set(map(str, schema["required"])) if isinstance(schema.get("required"), list) else set()
        for name, field in schema["properties"].items():
            notes = field if isinstance(field, dict) else {}
            if not indent:
                lines += comment(notes.get("description"))
            default = f" // default: {as_json(notes['default'])}" if "default" in notes else ""
            lines += [f"{indent}{name}{'' if name in required else '?'}: {self.type_of(field, depth + 1)},{default}"]
        if not self.legacy and not any("// " in line for line in lines):
            return "{ " + " ".join(lines).removesuffix(",") + " }"
        return "\n".join(["{", *lines, "}"])
