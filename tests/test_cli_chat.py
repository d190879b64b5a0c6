"""`chat`, and `count --cost`."""

import json

import genai_prices
import pytest

import tokmill
from command_line import refusal, run
from fixtures import DATA

MESSAGES = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Grüße, 世界"}]
REQUEST = {"model": "gpt-4o", "messages": MESSAGES, "temperature": 0}
COUNT = tokmill.chat.count(**REQUEST)


def price(model, tokens):
    return genai_prices.calc_price(genai_prices.Usage(input_tokens=tokens), model).total_price


@pytest.mark.parametrize("charset", ["utf-8-sig", "utf-16"])
def test_a_request_is_counted_and_priced(charset):
    assert run("chat", "--json", stdin=json.dumps(REQUEST, ensure_ascii=False).encode(charset)).json == {
        "model": "gpt-4o",
        "total": COUNT.total,
        "exact": True,
        "parts": COUNT.parts,
        "cost_usd": float(price("gpt-4o", COUNT.total)),
    }


def test_the_table_has_each_part_and_max_sets_the_status():
    result = run("chat", "--model", "gpt-4o", "--max", COUNT.total - 1, stdin=json.dumps(MESSAGES), status=1)
    *parts, total, cost = (line.rsplit(maxsplit=1) for line in result.out.splitlines()[1:])
    assert [int(tokens) for _, tokens in parts] == list(COUNT.parts.values())
    assert (total, cost) == (["total", str(COUNT.total)], ["cost", f"${price('gpt-4o', COUNT.total).normalize():f}"])


@pytest.mark.parametrize("is_bare", [False, True])
def test_a_responses_request_is_counted_and_says_what_is_unseen(is_bare):
    items = [MESSAGES[1], {"type": "reasoning", "id": "rs_1", "summary": []}]
    result = run("chat", "--model", "gpt-5", "--json", stdin=json.dumps(items if is_bare else {"input": items}))
    assert result.json["total"] == tokmill.chat.count(input=items, model="gpt-5").total
    assert result.json["unseen"] == ["reasoning"] and "only the server can see reasoning" in result.err


def test_an_open_model_is_counted_by_its_template_and_needs_no_price():
    result = run("chat", "-t", "smollm2", "--json", stdin=json.dumps(MESSAGES), cwd=DATA)
    assert result.json["total"] == len(tokmill.chat.encode(MESSAGES, encoding=DATA / "smollm2"))
    assert result.json["cost_usd"] is None and "no price is known for smollm2" in result.err


@pytest.mark.parametrize(
    ("request_text", "message"),
    [
        ('{\n"messages": [,]}', "line 2, column 14: not JSON"),
        ("", "line 1, column 1: not JSON"),
        ("{}\n{}", "one request at a time"),
        pytest.param("[" * 100_000, "nested too deeply", id="deep"),
        ('"hello"', "expected a list of messages"),
        (json.dumps(MESSAGES), "names no model"),
        (json.dumps(REQUEST | {"messages": [1]}), "messages[0] must be"),
        ('{"model": "gpt-5", "input": "a", "previous_response_id": "r"}', "previous_response_id= names"),
        (json.dumps(REQUEST | {"model": 4}), "model must be"),
        (json.dumps(REQUEST | {"client": 1}), "'client' is not a part of a request"),
        (json.dumps(REQUEST | {"model": "claude-sonnet-4-5"}), "no public tokenizer"),
    ],
)
def test_a_bad_request_is_refused_with_its_cause(request_text, message):
    error = refusal("chat", stdin=request_text)
    assert error.startswith("tokmill: standard input") and message in error


def test_count_prices_its_total():
    arguments = "count", "-t", "gpt-4o", "--cost", "--text", " word" * 1000
    assert run(*arguments).out == f"1000\n${price('gpt-4o', 1000).normalize():f} as input to gpt-4o\n"
    assert run(*arguments, "--json").json["cost_usd"] == float(price("gpt-4o", 1000))


def test_count_needs_a_model_for_a_price():
    assert "name a model, as in -t gpt-4o" in refusal("count", "--cost")
