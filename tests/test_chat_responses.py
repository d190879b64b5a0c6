"""OpenAI's Responses API, and what the `openai` package takes and gives. Nothing is sent."""

import copy
import datetime
import inspect
import random
import typing

import openai
import pydantic
import pytest
from openai.resources.chat import Completions
from openai.resources.responses import Responses
from openai.types import ResponsesModel, responses
from test_chat_openai import HELLO, picture, png, tokens

from tokmill import chat

BOOK = {"type": "function", "name": "book", "parameters": {"properties": {"row": {"type": "integer"}}}}
DECLARED = "# Tools\n\n## functions\n\nnamespace functions {\n\ntype book = (_: { row?: integer }) => any;\n\n} // namespace functions"  # noqa: E501
STORED = {"previous_response_id", "conversation", "prompt"}


def call(id):
    return {"type": "function_call", "call_id": id, "name": "book", "arguments": '{"row":7}'}


def output(id, text="done"):
    return {"type": "function_call_output", "call_id": id, "output": text}


def reasoning(length=0):
    return {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "x" * length}


def reply(text):
    content = [{"type": "output_text", "text": text, "annotations": []}]
    return {"type": "message", "id": "msg_1", "status": "completed", "role": "assistant", "content": content}


def total(items, model="gpt-5.4", **request):
    return chat.count(input=items, model=model, **request).total


@pytest.mark.parametrize("model", ["gpt-4o", "gpt-4.1-mini", "gpt-5-nano", "gpt-5.6-sol"])
def test_text_counts_as_in_chat_completions(model):
    assert chat.count(input="Good morning", model=model) == chat.count(HELLO, model)
    items = [*HELLO, reply("And to you"), {"role": "user", "content": [{"type": "input_text", "text": "Bye"}]}]
    messages = [*HELLO, {"role": "assistant", "content": "And to you"}, {"role": "user", "content": "Bye"}]
    count = chat.count(input=iter(items), model=model, instructions="Be brief")
    assert count == chat.count(messages, model, system="Be brief") and count.exact


def test_an_image_counts_as_in_chat_completions():
    image = picture(png(2048, 2048), detail="low")
    item = {
        "role": "user",
        "content": [{"type": "input_image", "detail": "low", "image_url": image["image_url"]["url"]}],
    }
    assert total([item], "gpt-5.5") == chat.count([{"role": "user", "content": [image]}], "gpt-5.5").total


@pytest.mark.parametrize(("model", "added"), [("gpt-4o", -3), ("gpt-5.4", 3)])
def test_tools_are_counted_apart_from_the_instructions(model, added):
    for request in ({}, {"instructions": "Be brief"}):
        assert total(HELLO, model, tools=[BOOK], **request) - total(HELLO, model, **request) == tokens(DECLARED) + added


def test_a_namespace_costs_more_than_its_tools():
    namespace = {"type": "namespace", "name": "trains", "description": "Seats", "tools": [BOOK]}
    assert total(HELLO, tools=[namespace]) > total(HELLO, tools=[BOOK])


@pytest.mark.parametrize(("model", "framing"), [("gpt-4o", 9), ("gpt-5", 15), ("gpt-5.4", 18)])
def test_a_call_and_its_output(model, framing):
    texts = ["functions.book", '{"row":7}', "functions.book", "done"]
    assert total([*HELLO, call("a"), output("a")], model) - total(HELLO, model) == framing + sum(map(tokens, texts))


def test_calls_in_a_row_were_made_at_once():
    uses = ",".join(['{"recipient_name":"functions.book","parameters":{"row":7}}'] * 2)
    texts = [f'{{"tool_uses":[{uses}]}}', '["done", "done"]', *["multi_tool_use.parallel"] * 2]
    items = [*HELLO, call("a"), call("b"), output("a"), output("b")]
    assert total(items) - total(HELLO) == 22 + sum(map(tokens, texts))


def test_reasoning_counts_only_where_the_server_keeps_it():
    turn = [*HELLO, reasoning(7000), reply("Hi")]
    without = [*HELLO, reply("Hi")]
    assert 500 < total(turn) - total(without) < 2000
    assert total([*turn, *HELLO]) == total([*without, *HELLO])
    assert total([*turn, *HELLO], reasoning={"context": "all_turns"}) > total([*without, *HELLO]) + 500
    assert total([*turn, *HELLO], "gpt-5.6-sol") > total([*without, *HELLO]) + 500


@pytest.mark.parametrize(
    ("changed", "unseen"),
    [
        ({"input": [*HELLO, reasoning(), reasoning()]}, ("reasoning",)),
        ({"reasoning": {"mode": "pro"}}, ("pro mode",)),
        ({"input": [{"role": "user", "content": [{"type": "input_image", "file_id": "f"}]}]}, ("an image's size",)),
        ({"model": "o3-deep-research"}, ("the model's own prompt",)),
        ({"tools": [BOOK]}, ()),
        ({"text": {"verbosity": "low"}}, ()),
        ({"input": [reply("a") | {"phase": "commentary"}]}, ()),
        ({"model": "gpt-4", "instructions": "Be brief"}, ()),
    ],
)
def test_an_estimate_names_what_only_the_server_sees(changed, unseen):
    count = chat.count(**{"input": HELLO, "model": "gpt-5.6-sol"} | changed)
    assert (count.exact, count.unseen) == (False, unseen)


@pytest.mark.parametrize(
    ("changed", "error", "message"),
    [
        *(({name: "x"}, ValueError, f"{name}= names text that is stored") for name in sorted(STORED)),
        ({"input": None, "prompt": {"id": "p"}}, ValueError, "prompt= names"),
        ({"tools": [{"type": "web_search"}]}, ValueError, "cannot count.*web_search"),
        ({"input": [*HELLO, {"type": "web_search_call"}]}, ValueError, r"input\[1\].*web_search_call"),
        ({"input": [{"id": "msg_1"}]}, ValueError, "item_reference"),
        ({"input": [output("a", [{"type": "input_file", "file_id": "f"}])]}, ValueError, "input_file"),
        ({"input": [{"role": "tool", "content": "a"}]}, ValueError, "must be one of"),
        ({"input": [{"role": "user"}]}, TypeError, "str or a list"),
        ({"input": [call(None)]}, TypeError, "call_id"),
        ({"input": []}, ValueError, "empty"),
        ({"input": HELLO[0]}, TypeError, "input must be a list"),
        ({"input": None}, TypeError, "needs messages, or input="),
        ({"messages": HELLO}, TypeError, "not both"),
        ({"system": "a"}, TypeError, "instructions="),
        ({"instruction": "a"}, TypeError, "instruction="),
        ({"text": "json"}, TypeError, "text must be a dict"),
        ({"model": "claude-sonnet-4-5"}, ValueError, "only for OpenAI's own models"),
        ({"model": None}, TypeError, "name the model"),
    ],
)
def test_what_cannot_be_counted_is_an_error_that_names_it(changed, error, message):
    request = {"input": HELLO, "model": "gpt-5"} | changed
    with pytest.raises(error, match=message):
        chat.count(**request)
    with pytest.raises(error, match=message):
        chat.fit(**request, max_input_tokens=1000)


def test_fit_keeps_the_most_whole_replies_that_fit():
    for seed in range(20):
        rng = random.Random(seed)
        groups = []
        for turn in range(rng.randint(1, 3)):
            groups.append([{"role": "user", "content": f"Question {turn}"}])
            for step in range(rng.randint(0, 3)):
                ids = [f"{turn}.{step}.{nth}" for nth in range(rng.randint(1, 3))]
                before = rng.choice([[], [reasoning(1300)], [reasoning(), reply("On it")]])
                groups.append([*before, *map(call, ids), *map(output, ids)])
            groups.append([reasoning(1300), reply("Done")])
        choices = [[item for group in groups[start:] for item in group] for start in range(len(groups))]
        original = copy.deepcopy(choices[0])
        request = {"model": "gpt-5.4", "instructions": "Be brief", "tools": [BOOK]}
        for choice, shorter in zip(choices, [*choices[1:], None], strict=True):
            budget = total(choice, **request)
            kept = chat.fit(input=iter(choices[0]), max_input_tokens=budget, **request)
            assert list(map(id, kept)) == list(map(id, choice))
            assert not shorter or chat.fit(input=choices[0], max_input_tokens=budget - 1, **request) == shorter
        assert choices[0] == original


def test_fit_gives_a_string_back_whole_or_not_at_all():
    assert chat.fit(input="Good morning", model="gpt-4o", max_input_tokens=9) == "Good morning"
    with pytest.raises(ValueError, match="need 9 tokens"):
        chat.fit(input="Good morning", model="gpt-4o", max_input_tokens=8)


class Seat(pydantic.BaseModel):
    day: datetime.date


def test_the_sdks_objects_count_as_their_json():
    wanted = {"type": "json_schema", "name": "Seat", "schema": Seat.model_json_schema()}
    items = [*HELLO, reasoning(2000), reply("{}"), call("a"), output("a")]
    expected = chat.count(input=items, model="gpt-5", tools=[BOOK], text={"format": wanted})
    parsed = responses.ParsedResponseOutputText[Seat](**items[2]["content"][0], parsed=Seat(day="2026-01-01"))
    objects = [
        responses.EasyInputMessage(**items[0]),
        responses.ResponseReasoningItem(**items[1]),
        responses.ParsedResponseOutputMessage[Seat](**items[2] | {"content": [parsed]}),
        responses.ParsedResponseFunctionToolCall(**items[3], parsed_arguments=Seat(day="2026-01-01")),
        items[4],
    ]
    request = {"input": objects, "model": "gpt-5", "tools": [responses.FunctionTool(**BOOK)]}
    assert chat.count(**request, text=responses.ResponseTextConfig(format=wanted)) == expected
    assert chat.count(**request, text_format=Seat, instructions=openai.omit, prompt=openai.NOT_GIVEN) == expected
    assert chat.fit(**request, max_input_tokens=1000)[2] is objects[2]


VALUES = {
    "functions": [BOOK],
    "tools": [BOOK],
    "instructions": "Be brief",
    "text_format": Seat,
    **{name: {} for name in ("extra_body", "reasoning", "response_format", "text")},
}


@pytest.mark.parametrize("method", [Completions.create, Completions.parse, Responses.create, Responses.parse])
def test_every_keyword_of_the_sdk_is_known(method):
    names = inspect.signature(method).parameters.keys() - {"self", "model"}
    [turns] = names & {"messages", "input"}
    keywords = {name: VALUES.get(name, "x") for name in names - STORED}
    assert len(keywords) > 30
    assert chat.count(**keywords | {turns: HELLO, "model": "gpt-5"}).total > tokens(DECLARED)


def test_every_model_of_the_sdk_is_counted_and_none_that_is_newer_is_exact():
    models = [name for choices in typing.get_args(ResponsesModel) for name in typing.get_args(choices)]
    counts = {model: chat.count(input="Good morning", model=model) for model in models}
    assert all(8 <= count.total <= 16 for count in counts.values())
    newer = [count.exact for model, count in counts.items() if model.startswith(("gpt-6", "gpt-daybreak"))]
    assert newer and not any(newer)
