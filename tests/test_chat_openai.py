"""OpenAI's rules. Expected counts are worked out here, with tiktoken."""

import base64
import copy
import itertools
import struct

import pydantic
import pytest
import tiktoken

from families import tricky_texts
from tokmill import chat

HELLO = [{"role": "user", "content": "Good morning"}]
BRIEF = {"role": "system", "content": "Be brief"}


def tokens(text, model="gpt-4o"):
    return len(tiktoken.encoding_for_model(model).encode_ordinary(text))


def tool(properties, **more):
    parameters = {"type": "object", "properties": properties, "required": [*properties][:1], **more}
    return {"type": "function", "function": {"name": "book", "description": "Book a seat", "parameters": parameters}}


def call(id, arguments='{"row":7}'):
    return {"id": id, "type": "function", "function": {"name": "book", "arguments": arguments}}


def asking(*parts):
    return [{"role": "user", "content": list(parts)}]


def picture(file, **more):
    return {"type": "image_url", "image_url": {"url": f"data:image/x;base64,{base64.b64encode(file).decode()}", **more}}


def png(width, height):
    return b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR" + struct.pack(">II", width, height)


@pytest.mark.parametrize(
    ("model", "per_message", "per_name", "reply"),
    [
        ("gpt-3.5-turbo-0301", 4, -1, 3),
        ("gpt-3.5-turbo", 3, 1, 3),
        ("gpt-4", 3, 1, 3),
        ("gpt-4o-mini", 3, 1, 3),
        ("gpt-4.1-nano", 3, 1, 3),
        ("gpt-5-mini", 3, 1, 2),
        ("o3-mini", 3, 1, 2),
    ],
)
def test_plain_messages_follow_the_published_rule(model, per_message, per_name, reply):
    texts = list(tricky_texts(30, extra=["<|endoftext|>", "<|im_start|>"]))
    messages = [{"role": ("system", "user", "assistant")[nth % 3], "content": text} for nth, text in enumerate(texts)]
    messages[4]["name"] = "night_shift"
    fields = sum(tokens(value, model) for message in messages for value in message.values())
    count = chat.count(messages, model)
    assert (count.total, count.exact) == (30 * per_message + fields + per_name + reply, True)


def test_parts_say_where_the_tokens_go():
    messages = [BRIEF, *HELLO, {"role": "assistant", "content": "And to you"}, {"role": "user", "content": "Bye"}]
    count = chat.count(messages, "gpt-4o")
    history = tokens("Good morning") + tokens("And to you")
    assert count.parts == {"system": 2, "history": history, "last_message": 1, "tools": 0, "framing": 4 * 4 + 3}
    assert count.total == sum(count.parts.values())


@pytest.mark.parametrize("name", ["openai/gpt-4o", "azure/gpt-4o", "openrouter/openai/gpt-4o", "ft:gpt-4o:acme::x1"])
def test_a_provider_or_a_fine_tuning_names_the_same_model(name):
    assert chat.count(HELLO, name) == chat.count(HELLO, "gpt-4o")


def test_a_folder_named_after_a_model_does_not_hide_it(tmp_path, monkeypatch):
    (tmp_path / "gpt-4.1").mkdir()
    monkeypatch.chdir(tmp_path)
    assert chat.count(HELLO, "gpt-4.1").total == 9


def test_other_ways_to_write_a_request_count_alike():
    class Reply(pydantic.BaseModel):
        role: str = "user"
        content: str
        tool_calls: list | None = None

    expected = chat.count([BRIEF, *HELLO], "gpt-4o")
    assert chat.count(HELLO, "gpt-4o", system="Be brief") == expected
    assert chat.count(HELLO, "gpt-4o", system=[{"type": "text", "text": "Be brief"}]) == expected
    assert chat.count(iter([BRIEF, Reply(content="Good morning")]), "gpt-4o") == expected
    assert chat.count([BRIEF, *asking({"type": "text", "text": "Good morning"})], "gpt-4o") == expected
    assert chat.count([BRIEF, *HELLO], "gpt-4o", [], temperature=0.2, max_tokens=9, tool_choice=None) == expected


@pytest.mark.parametrize(
    ("definition", "written"),
    [
        (tool({}), ""),
        (tool({"row": {"type": "integer"}, "seat": {"enum": ["A", "B"]}}), '_: { row: number, seat?: "A" | "B" }'),
        (tool({"row": {"type": ["string", "null"], "description": "Which"}}), "_: {\n// Which\nrow: string | null,\n}"),
        (
            tool(
                {"who": {"type": "array", "items": {"$ref": "#/$defs/Guest"}}},
                **{"$defs": {"Guest": {"properties": {"age": {"type": "number"}, "with": {"$ref": "#/$defs/Guest"}}}}},
            ),
            "_: { who: { age?: number, with?: any }[] }",
        ),
    ],
)
def test_tools_are_counted_as_typescript_after_the_system_prompt(definition, written):
    declared = f"namespace functions {{\n\n// Book a seat\ntype book = ({written}) => any;\n\n}} // namespace functions"
    count, before = chat.count([BRIEF, *HELLO], "gpt-4o", [definition]), chat.count([BRIEF, *HELLO], "gpt-4o")
    assert (
        count.total - before.total == count.parts["tools"] == tokens(f"\n\n# Tools\n\n## functions\n\n{declared}") - 1
    )
    assert chat.count(HELLO, "gpt-4o", [definition]).total == count.total - tokens("Be brief\n\n")


@pytest.mark.parametrize(
    ("links", "branches", "nesting", "last", "tools"),
    [
        pytest.param(40, 2, 1, {}, 1, id="many types"),
        pytest.param(14, 2, 1, {"enum": ["word " * 40_000]}, 1, id="long types"),
        pytest.param(50, 1, 40, {}, 1, id="deep types"),
        pytest.param(13, 2, 1, {}, 20, id="many tools"),
    ],
)
def test_a_schema_that_expands_without_end_is_refused(links, branches, nesting, last, tools):
    def link(n):
        schema = {"$ref": f"#/$defs/T{n + 1}"}
        for _ in range(nesting):
            schema = {"anyOf": [schema] * branches}
        return schema

    chain = {f"T{n}": link(n) for n in range(links)} | {f"T{links}": last}
    with pytest.raises(ValueError, match="expands to over"):
        chat.count(HELLO, "gpt-4o", [tool({"a": {"$ref": "#/$defs/T0"}}, **{"$defs": chain})] * tools)


@pytest.mark.parametrize("model", ["gpt-3.5-turbo", "gpt-4o", "gpt-5"])
def test_each_call_and_result_adds_to_the_count(model):
    messages = [
        *HELLO,
        {"role": "assistant", "content": None, "tool_calls": [call("a")]},
        {"role": "tool", "tool_call_id": "a", "content": "full"},
        {"role": "assistant", "content": "Trying two", "tool_calls": [call("b"), call("c", "{cut short")]},
        {"role": "tool", "tool_call_id": "b", "content": "done"},
        {"role": "tool", "tool_call_id": "c", "content": [{"type": "text", "text": "bad"}]},
    ]
    original = copy.deepcopy(messages)
    counts = [chat.count(messages[:end], model) for end in range(1, 7)]
    assert all(later.total > earlier.total + 4 for earlier, later in itertools.pairwise(counts))
    assert [count.exact for count in counts] == [True] + [False] * 5
    assert messages == original


def test_a_schema_for_the_reply_is_billed():
    class Seat(pydantic.BaseModel):
        row: int

    wanted = {"type": "json_schema", "json_schema": {"name": "Seat", "schema": Seat.model_json_schema()}}
    count = chat.count(HELLO, "gpt-4o", response_format=wanted)
    assert count == chat.count(HELLO, "gpt-4o", response_format=Seat)
    assert count.parts["tools"] > tokens('{"properties":{"row":{"title":"Row","type":"integer"}}}')
    assert chat.count(HELLO, "gpt-4o", response_format={"type": "json_object"}) == chat.count(HELLO, "gpt-4o")


@pytest.mark.parametrize(
    "changed",
    [
        {"tools": [tool({})]},
        {"functions": [tool({})["function"]]},
        {"web_search_options": {}},
        {"model": "o1"},
        {"model": "gpt-4o-search-preview"},
        {"encoding": "cl100k_base"},
        {"messages": [{"role": "assistant", "content": "a", "reasoning_content": "b"}]},
        {"messages": asking({"type": "image_url", "image_url": {"url": "https://example.com/a.png"}})},
        {"messages": asking(picture(png(64, 64))), "model": "gpt-4.1-mini"},
    ],
)
def test_an_estimate_is_never_called_exact(changed):
    assert not chat.count(**{"messages": HELLO, "model": "gpt-4o"} | changed).exact


@pytest.mark.parametrize(
    ("model", "image", "expected"),
    [
        ("gpt-4o", picture(png(1024, 1024)), 85 + 4 * 170),
        ("gpt-4o", picture(png(2048, 4096)), 85 + 6 * 170),
        ("gpt-4o", picture(png(300, 600)), 85 + 2 * 170),
        ("gpt-4o", picture(png(100_000, 1)), 85 + 4 * 170),
        ("gpt-4o", picture(png(4096, 8192), detail="low"), 85),
        ("gpt-4o", {"type": "image_url", "image_url": {"url": "https://example.com/a.png"}}, 85 + 8 * 170),
        ("gpt-4o-mini", picture(png(513, 512)), 2833 + 2 * 5667),
        ("gpt-5", picture(png(512, 512)), 70 + 140),
        ("gpt-4.1-mini", picture(png(1024, 1024)), 1659),  # 1024 patches
        ("gpt-4.1-nano", picture(png(1800, 2400)), 3572),  # 33 by 44 patches
        ("gpt-5-nano", {"type": "image_url", "image_url": "https://example.com/a.png"}, 1536 * 1.5),
    ],
)
def test_an_image_costs_its_tiles_or_patches(model, image, expected):
    assert chat.count(asking(image), model).parts["last_message"] == expected


@pytest.mark.parametrize(
    "file",
    [
        b"GIF89a" + struct.pack("<HH", 1025, 512),
        b"\xff\xd8\xff\xe1\0\6\xff\xc0ab\xff\xc4\0\2\xff\xff\xc2\0\x11\x08" + struct.pack(">HH", 512, 1025),
        b"RIFF....WEBPVP8 ....abc\x9d\x01\x2a" + struct.pack("<HH", 1025 | 0x4000, 512),
        b"RIFF....WEBPVP8L..../" + struct.pack("<I", 1024 | 511 << 14 | 1 << 28),
        b"RIFF....WEBPVP8X........" + (1024).to_bytes(3, "little") + (511).to_bytes(3, "little"),
    ],
)
def test_the_size_is_read_from_each_format(file):
    count = chat.count(asking(picture(file)), "gpt-4o")
    assert (count.parts["last_message"], count.exact) == (85 + 3 * 170, True)
    with pytest.raises(ValueError, match="does not hold a PNG"):
        chat.count(asking(picture(file[:-1])), "gpt-4o")


@pytest.mark.parametrize(
    ("changed", "error", "message"),
    [
        ({"messages": asking({"type": "input_audio", "input_audio": {}})}, ValueError, "cannot count.*input_audio"),
        ({"messages": asking({"type": "file", "file": {"file_id": "f"}})}, ValueError, "cannot count.*file"),
        ({"messages": [{"role": "assistant", "audio": {"id": "a"}}]}, ValueError, "cannot count.*audio"),
        ({"tools": [{"type": "web_search"}]}, ValueError, "cannot count.*web_search"),
        ({"messages": asking(picture(png(0, 5)))}, ValueError, "does not hold"),
        ({"messages": asking(picture(png(5, 5))), "model": "gpt-4"}, ValueError, "takes no images"),
        ({"messages": []}, ValueError, "empty"),
        ({"messages": "hello"}, TypeError, "messages must be a list"),
        ({"messages": ["hello"]}, TypeError, r"messages\[0\] must be a dict"),
        ({"messages": [{"content": "a"}]}, ValueError, "no role"),
        ({"messages": [{"role": "user", "text": "a"}]}, ValueError, "no content"),
        ({"messages": [{"role": "user", "content": 5}]}, TypeError, "str or a list"),
        ({"messages": [{"role": "human", "content": "a"}]}, ValueError, "roles are"),
        ({"messages": [{"role": "assistant", "tool_calls": [{"id": "a"}]}]}, TypeError, "call's name"),
        ({"tool": [tool({})]}, TypeError, "tool="),
        ({"model": "openai/gpt-99"}, ValueError, "gpt-99"),
        ({"model": "text-embedding-3-small"}, ValueError, "chat template"),
        ({"model": None}, TypeError, "name the model"),
    ],
)
def test_what_cannot_be_counted_is_an_error(changed, error, message):
    with pytest.raises(error, match=message):
        chat.count(**{"messages": HELLO, "model": "gpt-4o"} | changed)


def test_a_hosted_models_prompt_cannot_be_rendered():
    with pytest.raises(ValueError, match="no public chat template"):
        chat.encode(HELLO, "gpt-4o")
