"""`from_pretrained` against a Hub of the test's own."""

import hashlib
import http.server
import json
import threading
from collections import defaultdict

import pytest
from huggingface_hub import constants

import tokmill

CONFIG = "tokenizer_config.json"
TEMPLATE = "chat_template.jinja"
HELLO = [{"role": "user", "content": "Hi"}]
HANG_UP = "no reply"


@pytest.fixture
def hub(monkeypatch, tmp_path):
    """Serves `hub.files`, but for those that `hub.failures` gives a status."""

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_HEAD(self):
            if self.path.startswith("/api/"):
                self.list_files()
                return
            name = self.path.split("/", 5)[-1]
            status = hub.failures[name] or hub.failures.get((self.command, name))
            if status == HANG_UP:
                return
            status = status or (200 if name in hub.files else 404)
            body = hub.files[name] if status == 200 else b""
            self.send_response(status)
            self.send_header("Content-Length", str(len(body)))
            if status == 200 or not hub.is_mirror:
                self.send_header("ETag", hashlib.sha256(body).hexdigest())
                self.send_header("X-Repo-Commit", hub.commit)
            if status == 404 and not hub.is_mirror:
                self.send_header("X-Error-Code", "EntryNotFound")
            self.end_headers()
            if self.command == "GET":
                self.wfile.write(body)

        do_GET = do_HEAD

        def list_files(self):
            listed = [{"type": "file", "path": name, "size": 1, "oid": "a"} for name in hub.files if "/" in name]
            self.send_response(404 if hub.is_mirror else 200)
            self.end_headers()
            self.wfile.write(json.dumps(listed).encode())

        def log_message(self, *_):
            pass

    # The two tokenizers have different sizes, which tells them apart.
    tokmill.train(["low lower"], vocab_size=258, pattern="gpt2").save(tmp_path / "tokenizer.json")
    tokmill.train(["low lower"], vocab_size=259, pattern="gpt2").save(tmp_path / "merges.txt")
    (tmp_path / CONFIG).write_text(json.dumps({"eos_token": "a"}))
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as hub:
        hub.files = {file.name: file.read_bytes() for file in tmp_path.iterdir()}
        hub.failures = defaultdict(int)
        hub.commit = "a" * 40
        # A mirror's 404 is bare, so the client keeps no record of it.
        hub.is_mirror = False
        threading.Thread(target=hub.serve_forever, args=[0.01], daemon=True).start()
        url = f"http://127.0.0.1:{hub.server_port}"
        monkeypatch.setattr(constants, "ENDPOINT", url)
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", url + "/{repo_id}/resolve/{revision}/{filename}")
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "cache"))
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_TELEMETRY", True)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setattr("time.sleep", lambda seconds: None)
        yield hub
        hub.shutdown()


def load():
    return tokmill.from_pretrained("owner/model")


def go_offline(monkeypatch):
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)


def test_with_tokmill_offline_the_cache_is_used_and_the_hub_is_never_asked(hub, monkeypatch):
    hub.is_mirror = True
    load()
    monkeypatch.setenv("TOKMILL_OFFLINE", "1")
    requests = []
    hub.verify_request = lambda *request: requests.append(request)
    assert load().n_vocab == 258
    with pytest.raises(FileNotFoundError, match=r"owner/other is not in the cache.*TOKMILL_OFFLINE is set"):
        tokmill.from_pretrained("owner/other")
    assert requests == []


@pytest.mark.parametrize("is_mirror", [False, True])
def test_a_404_means_that_the_next_file_is_used(is_mirror, hub):
    hub.is_mirror = is_mirror
    del hub.files["tokenizer.json"]
    assert load().n_vocab == 259
    hub.files = {}
    hub.commit = "b" * 40
    with pytest.raises(FileNotFoundError, match="no tokenizer file in owner/other"):
        tokmill.from_pretrained("owner/other")


def test_a_repository_is_read_as_its_folder_would_be(hub):
    del hub.files["tokenizer.json"]
    hub.files["tokenizer.model"] = b"not the file that the class reads"
    hub.files["config.json"] = b'{"model_type": "gpt2"}'
    hub.files[CONFIG] = b'{"add_bos_token": true}'
    hub.files["added_tokens.json"] = b'{"<a>": 259}'
    hub.files["special_tokens_map.json"] = b'{"bos_token": "<b>"}'
    hub.files["chat_template.json"] = b'{"chat_template": "{{ bos_token }}"}'
    assert load().encode("<a>", add_special_tokens=True) == [260, 259]
    assert tokmill.chat.encode(HELLO, load()) == [260]


@pytest.mark.parametrize("is_mirror", [False, True])
def test_named_templates_are_fetched_and_tool_use_even_with_no_listing(is_mirror, hub):
    hub.is_mirror = is_mirror
    hub.files[TEMPLATE] = b"{{ 1 }}"
    hub.files["additional_chat_templates/tool_use.jinja"] = b"{{ tools }}"
    hub.files["additional_chat_templates/rag.jinja"] = b"{{ 3 }}"
    enc = load()
    assert [tokmill.chat.render(HELLO, enc, tools) for tools in (None, [])] == ["1", "[]"]
    if not is_mirror:
        assert tokmill.chat.render(HELLO, enc, chat_template="rag") == "3"


@pytest.mark.parametrize(
    ("file", "status"),
    [
        ("tokenizer.json", 403),
        ("tokenizer.json", 429),
        ("tokenizer.model", 500),
        ("vocab.json", 503),
        (CONFIG, 403),
        ("config.json", 500),
        ("added_tokens.json", 503),
        ("special_tokens_map.json", 502),
        (TEMPLATE, 403),
        (TEMPLATE, HANG_UP),
    ],
)
def test_any_other_failure_is_an_error_that_names_the_file(file, status, hub):
    del hub.files["tokenizer.json"]
    hub.failures[file] = status
    with pytest.raises(OSError, match=f"{file} of owner/model"):
        load()


def test_a_file_that_is_listed_and_then_not_sent_is_not_absent(hub):
    hub.failures["GET", "tokenizer.json"] = 404
    with pytest.raises(ConnectionError, match=r"tokenizer\.json of owner/model"):
        load()


def test_a_404_for_an_older_commit_does_not_excuse_a_failure(hub):
    newer = hub.files.pop("tokenizer.json")
    load()
    hub.files["tokenizer.json"] = newer
    hub.commit = "b" * 40
    hub.failures["tokenizer.json"] = 403
    with pytest.raises(ConnectionError, match=r"tokenizer\.json of owner/model"):
        load()


@pytest.mark.parametrize("is_down", [False, True])
def test_offline_a_cache_with_tokenizer_json_and_its_config_loads(is_down, hub, monkeypatch):
    hub.is_mirror = True
    load()
    if is_down:
        hub.failures = defaultdict(lambda: HANG_UP)
    else:
        go_offline(monkeypatch)
    enc = load()
    assert (enc.n_vocab, enc.eos_id) == (258, enc.token_to_id("a"))


def test_offline_the_caches_record_of_a_404_counts(hub, monkeypatch):
    del hub.files["tokenizer.json"], hub.files[CONFIG]
    load()
    go_offline(monkeypatch)
    assert load().n_vocab == 259


@pytest.mark.parametrize(
    ("cached", "missing"), [(["merges.txt", "vocab.json", CONFIG], "tokenizer.json"), (["tokenizer.json"], CONFIG)]
)
def test_offline_a_partial_cache_is_an_error_that_names_the_file(cached, missing, hub, monkeypatch):
    from huggingface_hub import hf_hub_download

    for file in cached:
        hf_hub_download("owner/model", file)
    go_offline(monkeypatch)
    with pytest.raises(FileNotFoundError, match=f"{missing} of owner/model is not in the cache"):
        load()
