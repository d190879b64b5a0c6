"""OpenAI's rules. Expected counts are worked out here, with tiktoken."""

import base64
import copy
import struct

import pydantic
import pytest
import tiktoken

from families import tricky_texts
from tokmill import chat
from tokmill.chat._request import ROLES

HELLO = [{"role": "user", "content": "Good morning"}]
LINK = {"type": "image_url", "image_url": {"url": "https://example.com/a.png"}}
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
    ("model", "per_message", "per_name", "reply", "past_reply"),
    [
        ("gpt-3.5-turbo-0301", 4, -1, 3, 0),
        ("gpt-3.5-turbo", 3, 1, 3, 0),
        ("gpt-4", 3, 1, 3, 0),
        ("gpt-4o-mini", 3, 1, 3, 0),
        ("gpt-4.1-nano", 3, 1, 3, 0),
        ("gpt-5-mini", 3, 1, 2, 2),
        ("gpt-5.4-2026-03-05", 3, 1, 2, 2),
    ],
)
def test_plain_messages_cost_their_text_and_a_fixed_frame(model, per_message, per_name, reply, past_reply):
    texts = list(tricky_texts(30, extra=["<|endoftext|>", "<|im_start|>"]))
    messages = [{"role": ("system", "user", "assistant")[nth % 3], "content": text} for nth, text in enumerate(texts)]
    messages[4]["name"] = "night_shift"
    fields = sum(tokens(value, model) for message in messages for value in message.values())
    count = chat.count(messages, model)
    assert (count.total, count.exact) == (30 * per_message + fields + per_name + reply + 10 * past_reply, True)


@pytest.mark.parametrize("encoding", ["cl100k_base", "o200k_base"])
def test_each_role_is_one_token(encoding):
    assert {len(tiktoken.get_encoding(encoding).encode(role)) for role in ROLES} == {1}


def test_text_parts_are_joined_before_they_are_encoded():
    halves = asking({"type": "text", "text": "Good mor"}, {"type": "text", "text": "ning"})
    assert tokens("Good mor") + tokens("ning") > tokens("Good morning")
    assert chat.count(halves, "gpt-4o") == chat.count(HELLO, "gpt-4o")


@pytest.mark.parametrize(("name", "added", "exact"), [("user", 1, True), ("critic", 2, True), ("test", 1, False)])
def test_a_name_may_merge_with_the_colon_before_it(name, added, exact):
    count = chat.count([HELLO[0] | {"name": name}], "gpt-4o")
    assert (count.total, count.exact) == (9 + added, exact)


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
        (tool({"row": {"type": ["string", "null"]}}), "_: { row: string | null }"),
        (
            tool({"row": {"type": "string", "title": "Row", "description": "Which\n\n  one", "default": "A"}}),
            '_: {\n// Row\n//\n// Which\n// one\nrow: string, // default: "A"\n}',
        ),
        (
            tool({"row": {"type": ["integer", "null"], "description": "Which", "minimum": 1}}, title="Seat"),
            "_: // Seat\n{\n// Which\nrow:\n// Which\n | integer // minimum: 1\n// Which\n | null\n,\n}",
        ),
        (
            tool({"rows": {"type": "array", "items": {"type": "string", "pattern": "^[A-F]$"}, "maxItems": 4}}),
            "_: {\nrows: Array<\nstring // pattern: /^[A-F]$/\n>, // maxItems: 4\n}",
        ),
        (
            tool({"meals": {"type": "object", "additionalProperties": {"type": "integer"}}}),
            "_: { meals: { [key: string]: integer } }",
        ),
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


@pytest.mark.parametrize(("model", "framing"), [("gpt-3.5-turbo", 12), ("gpt-4o", 12), ("gpt-5", 18)])
def test_a_call_is_written_without_blanks_and_its_result_as_it_is(model, framing):
    result = '{ "seat": "7A" }'
    messages = [
        *HELLO,
        {"role": "assistant", "content": None, "tool_calls": [call("a", '{ "row": 7 }')]},
        {"role": "tool", "tool_call_id": "a", "content": [{"type": "text", "text": result}]},
    ]
    original = copy.deepcopy(messages)
    count = chat.count(messages, model)
    texts = ["functions.book", '{"row":7}', "book", result]
    assert count.total - chat.count(HELLO, model).total == framing + sum(tokens(text, model) for text in texts)
    assert not count.exact and messages == original


def test_calls_made_at_once_are_one_call_with_one_array_of_results():
    messages = [
        *HELLO,
        {"role": "assistant", "content": "Trying two", "tool_calls": [call("b"), call("c", "{cut short")]},
        {"role": "tool", "tool_call_id": "b", "content": '{"seat":"7É"}'},
        {"role": "tool", "tool_call_id": "c", "content": "bad\nrow"},
    ]
    uses = ",".join(
        f'{{"recipient_name":"functions.book","parameters":{each}}}' for each in ('{"row":7}', '"{cut short"')
    )
    texts = ["Trying two", f'{{"tool_uses":[{uses}]}}', r'[{"seat": "7\u00c9"}, "bad\nrow"]']
    framing = 4 + 2 * (6 + tokens("multi_tool_use.parallel"))
    count = chat.count(messages, "gpt-4o")
    assert count.total == sum(count.parts.values()) == 9 + framing + sum(map(tokens, texts))


def test_a_schema_is_shown_without_its_constraints_and_named_in_each_reply():
    field = {"type": "integer", "minimum": 1, "default": 2}
    schema = {"$schema": "x", "properties": {"format": field}, "required": ["format"], "additionalProperties": False}
    wanted = {"type": "json_schema", "json_schema": {"name": "seat", "schema": schema}}
    messages = [*HELLO, {"role": "assistant", "content": "{}"}, *HELLO]
    shown = tokens('# Response Formats\n\n## seat\n\n{"properties":{"format":{"type":"integer"}}}')
    added = chat.count(messages, "gpt-4o", response_format=wanted).total - chat.count(messages, "gpt-4o").total
    assert added == 4 + shown + 2 * (2 + tokens("seat"))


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
        {"verbosity": "low"},
        {"model": "o1"},
        {"model": "gpt-5.7"},
        {"model": "gpt-6-sol"},
        {"model": "gpt-5.2-pro"},
        {"model": "gpt-5.6-cyber"},
        {"model": "gpt-5-chat-latest"},
        {"model": "gpt-4o-2027-01-01"},
        {"model": "o4-mini", "messages": [*HELLO, {"role": "assistant", "content": "a"}]},
        {"messages": asking(picture(png(64, 64)), picture(png(64, 64)))},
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
        ("gpt-4o", picture(png(1334, 1000)), 85 + 4 * 170),  # 1024.5 pixels, rounded down
        ("gpt-4o", LINK, 85 + 8 * 170),
        ("gpt-4o-mini", picture(png(513, 512)), 2833 + 2 * 5667),
        ("gpt-5", picture(png(512, 512)), 70 + 140),
        ("gpt-4.1-mini", picture(png(1024, 1024)), 1659),  # 1024 patches
        ("gpt-4.1-nano", picture(png(1800, 2400)), 3572),  # 33 by 44 patches
        ("gpt-5-nano", {"type": "image_url", "image_url": "https://example.com/a.png"}, 1536 * 1.5),
        ("gpt-4.1-mini", picture(png(2048, 2048)), 6636),  # 64 by 64, times 1.62
        ("gpt-5.2", picture(png(4096, 4096), detail="low"), 4916),  # 64 by 64, times 1.2
        ("gpt-5.2", LINK, 4916),
        ("gpt-5.4-mini", picture(png(2048, 2048)), 3000),  # 50 by 50
        ("gpt-5.4", picture(png(2048, 2048), detail="low"), 4916),
        ("gpt-5.4", picture(png(1932, 1920)), 2940),  # 50 by 49
        ("gpt-5.4", picture(png(6000, 6000), detail="original"), 12_000),
        ("gpt-5.5", picture(png(2048, 2048)), 4916),
        ("gpt-5.5", picture(png(2048, 2048), detail="low"), 308),  # 16 by 16
        ("gpt-5.6-sol", picture(png(4032, 3024)), 14_364),  # 126 by 95
        ("gpt-5.6-sol", picture(png(4096, 512), detail="high"), 615),  # 64 by 8
        ("gpt-5.6-sol", LINK, 36_000),
        ("gpt-6-astra", picture(png(4096, 512), detail="high"), 2458),  # 128 by 16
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
        ({"messages": asking(picture(png(6000, 6000))), "model": "gpt-5.6-sol"}, ValueError, "35,344 patches"),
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


@pytest.mark.parametrize("model", ["gemini-2.5-pro", "gemini/gemini-2.5-pro", "grok-4", "deepseek-chat", "llama3.1:8b"])
def test_another_vendors_model_gets_advice_and_no_guess(model):
    with pytest.raises(ValueError, match=r"no rules for.*Hub repository.*encoding=.*vendor's API") as caught:
        chat.count(HELLO, model)
    assert "did you mean" not in str(caught.value)


def test_a_misspelt_model_of_openais_gets_a_guess():
    with pytest.raises(ValueError, match="did you mean 'gpt-4o'"):
        chat.count(HELLO, "gpt4o")
