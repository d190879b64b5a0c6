"""The real `anthropic` package, against a counting endpoint of our own on the loopback interface."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import anthropic
import pytest
from anthropic.types import TextBlock, ToolUseBlock
from test_chat_docs import run_recipe

from tokmill import chat

MODEL = "claude-sonnet-4-5"
HELLO = [{"role": "user", "content": "Good morning"}]
SCHEMA = {"type": "object", "properties": {"row": {"type": "integer"}}}


class Endpoint(BaseHTTPRequestHandler):
    """Charges 7, and 10 for each message."""

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.seen.append(body)
        found = self.path == "/v1/messages/count_tokens" and body["model"] == MODEL
        answer = json.dumps({"input_tokens": 7 + 10 * len(body["messages"])} if found else {}).encode()
        self.send_response(200 if found else 404)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(answer)))
        self.end_headers()
        self.wfile.write(answer)

    def log_message(self, *_):
        pass


@pytest.fixture
def server(monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), Endpoint) as server:
        server.seen = []
        monkeypatch.setenv("ANTHROPIC_BASE_URL", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("ANTHROPIC_API_KEY", "unused")
        for name in ("NO_PROXY", "no_proxy"):
            monkeypatch.setenv(name, "127.0.0.1")
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


@pytest.fixture
def client(server):
    with anthropic.Anthropic(base_url=f"http://127.0.0.1:{server.server_port}", max_retries=0) as client:
        yield client


def test_with_tokmill_offline_nothing_is_sent(server, client, monkeypatch):
    monkeypatch.setenv("TOKMILL_OFFLINE", "1")
    with pytest.raises(ConnectionError, match="TOKMILL_OFFLINE is set"):
        chat.count(messages=HELLO, model=MODEL, client=client)
    assert server.seen == []


def test_a_request_in_anthropics_form_is_sent_once_as_it_is(server, client):
    reply = [TextBlock(type="text", text="On it"), ToolUseBlock(type="tool_use", id="a", name="book", input={"row": 7})]
    result = {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "a", "content": "done"}]}
    request = {
        "system": [{"type": "text", "text": "Be brief", "cache_control": {"type": "ephemeral"}}],
        "tools": [{"name": "book", "input_schema": SCHEMA}],
        "tool_choice": {"type": "any"},
        "thinking": {"type": "enabled", "budget_tokens": 1024},
    }
    messages = [*HELLO, {"role": "assistant", "content": reply}, result]
    count = chat.count(messages, f"anthropic/{MODEL}", client=client, max_tokens=5, speed=anthropic.omit, **request)
    client.messages.count_tokens(model=MODEL, messages=messages, **request)
    [ours, direct] = server.seen
    assert ours == direct
    assert count == chat.Count(total=37, exact=False, parts={"whole": 37})


def test_extra_body_and_a_later_system_message_are_sent_as_the_sdk_sends_them(server, client):
    messages = [*HELLO, {"role": "system", "content": "Now in French"}]
    extra = {"context_management": {"edits": []}, "thinking": None, "system": "Be kind"}
    request = {"system": "Be brief", "thinking": {"type": "disabled"}, "extra_body": extra}
    chat.count(messages, MODEL, client=client, **request)
    client.messages.count_tokens(model=MODEL, messages=messages, **request)
    [ours, direct] = server.seen
    assert ours == direct


def test_only_the_first_system_messages_of_openais_form_become_the_system_prompt(server, client):
    first, later = ({"role": "developer", "content": text} for text in ("Be brief", "Now in French"))
    chat.count([first, *HELLO, later], MODEL, client=client, extra_body={"temperature": 0})
    assert server.seen == [{"model": MODEL, "system": "Be brief", "messages": [*HELLO, later | {"role": "system"}]}]


def test_a_request_in_openais_form_is_translated(server, client):
    images = [
        {"type": "image_url", "image_url": {"url": url}} for url in ("data:image/png;base64,AA==", "https://a.test")
    ]
    call = {"id": "a", "type": "function", "function": {"name": "book", "arguments": '{"row": 7}'}}
    messages = [
        {"role": "system", "content": "Be brief"},
        {"role": "user", "content": images},
        {"role": "assistant", "content": "", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "a", "content": "done"},
    ]
    tools = [{"type": "function", "function": {"name": "book", "description": "Book", "parameters": SCHEMA}}]
    chat.count(messages, MODEL, tools, client=client, tool_choice="required", temperature=0)
    sources = [{"type": "base64", "media_type": "image/png", "data": "AA=="}, {"type": "url", "url": "https://a.test"}]
    assert server.seen == [
        {
            "model": MODEL,
            "system": "Be brief",
            "messages": [
                {"role": "user", "content": [{"type": "image", "source": source} for source in sources]},
                {
                    "role": "assistant",
                    "content": [{"type": "tool_use", "id": "a", "name": "book", "input": {"row": 7}}],
                },
                {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "a", "content": "done"}]},
            ],
            "tools": [{"name": "book", "description": "Book", "input_schema": SCHEMA}],
            "tool_choice": {"type": "any"},
        }
    ]


def test_nothing_is_sent_without_a_client_or_for_another_model(server, client):
    for options in ({}, {"encoding": "gpt2"}):
        with pytest.raises(ValueError, match=r"no public tokenizer.*client="):
            chat.count(HELLO, MODEL, **options)
    assert chat.count(HELLO, "gpt-4o", client=client).total == 9
    assert server.seen == []


def test_the_endpoints_error_reaches_the_caller(client):
    with pytest.raises(anthropic.NotFoundError):
        chat.count(HELLO, "claude-unheard-of", client=client)


def test_an_asynchronous_client_is_refused(server):
    with pytest.raises(TypeError, match="synchronous"):
        chat.count(HELLO, MODEL, client=anthropic.AsyncAnthropic())
    assert server.seen == []


def test_fit_starts_with_a_question_and_asks_few_times(server, client):
    messages = [{"role": ("user", "assistant")[nth % 2], "content": str(nth)} for nth in range(201)]
    assert chat.fit(messages, MODEL, client=client, system="Be brief", max_input_tokens=7 + 10 * 20) == messages[-19:]
    assert len(server.seen) <= 9


def test_fit_keeps_the_question_and_whole_calls_of_a_long_turn(client):
    messages = list(HELLO)
    for id in "abcd":
        messages.append({"role": "assistant", "content": [{"type": "tool_use", "id": id, "name": "f", "input": {}}]})
        messages.append({"role": "user", "content": [{"type": "tool_result", "tool_use_id": id}]})
    assert chat.fit(messages, MODEL, client=client, max_input_tokens=7 + 10 * 6) == [*HELLO, *messages[-4:]]


def test_the_recipe(server):
    run_recipe("Claude")
    assert len(server.seen) == 1
