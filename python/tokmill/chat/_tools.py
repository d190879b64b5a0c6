"""Tools and a schema for the reply, as OpenAI's models are shown them. The form is inferred, not published."""

import json
from typing import Any

from ._request import Json, as_object, as_text, objects, plain
from ._typescript import CONSTRAINTS, Writer, comment

# Keywords of a schema that hold schemas by name, and those that the model is not shown.
_NAMED = ("properties", "$defs", "definitions")
_HIDDEN = {"$schema", "additionalProperties", "default", "required"}.union(*CONSTRAINTS.values())


def compact(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def as_json(value: Any) -> str:
    """A call's arguments come as JSON or as what it stands for."""
    return value if isinstance(value, str) else compact(value)


def function_of(tool: Json) -> Json:
    """A function's definition, out of any of the wrappings in use."""
    kind = tool.get("type", "function")
    if kind not in ("function", "custom"):
        raise ValueError(
            f"we cannot count a tool of the type {kind!r}: its prompt is the provider's own. "
            "Leave it out to count the rest"
        )
    function = as_object(f"a tool's {kind}", tool.get(kind, tool))
    as_text("a tool's name", function.get("name"))
    return function


def functions_in(tools: list[Json]) -> list[Json]:
    """A namespace is taken for its tools, after one that stands for its own name and description."""
    functions = []
    for tool in tools:
        if tool.get("type") == "namespace":
            functions.append(function_of(tool | {"type": "function"}))
            functions += map(function_of, objects("a namespace's tools", tool.get("tools")))
        else:
            functions.append(function_of(tool))
    return functions


def declarations(functions: list[Json], *, is_old: bool) -> str:
    """`is_old` is the form of 2023, in which nested fields are indented and lose their descriptions."""
    lines = ["# Tools", "", "## functions", "", "namespace functions {", ""]
    writer = Writer(is_old)
    for function in functions:
        schema = as_object("a tool's parameters", function.get("parameters") or function.get("input_schema") or {})
        argument = writer.argument(schema)
        lines += [*comment(function.get("description")), f"type {function['name']} = ({argument}) => any;", ""]
        lines += [compact(function[key]) for key in ("format", "output_schema") if function.get(key)]
    return "\n".join([*lines, "} // namespace functions"])


def reply_format(given: Any) -> Json:
    """The name, description and schema in a `response_format`. Empty if it has no schema."""
    if hasattr(given, "model_json_schema"):
        return {"name": given.__name__, "schema": given.model_json_schema()}
    wanted = as_object("json_schema", as_object("response_format", plain(given or {})).get("json_schema") or {})
    as_text("a schema's name", wanted.get("name", ""))
    return wanted


def format_section(wanted: Json) -> str:
    lines = ["# Response Formats", "", f"## {wanted.get('name')}", "", *comment(wanted.get("description"))]
    return "\n".join([*lines, json.dumps(_shown(wanted.get("schema", {})), separators=(",", ":"))])


def _shown(schema: Any) -> Any:
    """What only constrains the decoding is left out of the prompt."""
    if isinstance(schema, list):
        return [*map(_shown, schema)]
    if not isinstance(schema, dict):
        return schema
    shown = {}
    for key, value in schema.items():
        if key in _NAMED and isinstance(value, dict):
            shown[key] = {name: _shown(each) for name, each in value.items()}
        elif key not in _HIDDEN or isinstance(value, dict):
            shown[key] = _shown(value)
    return shown
