"""An argument in the form that a neighbouring call takes is obeyed, or refused by name."""

from types import MappingProxyType

import pytest

import tokmill
from tokmill import chat

BYTES = {bytes([byte]): byte for byte in range(256)}
TOY = {"pat_str": r"\w+|\W", "mergeable_ranks": BYTES, "special_tokens": {"<s>": 256}}
HI = {"role": "user", "content": "Hi"}
enc = tokmill.Encoding("toy", **TOY)


def toy(**changes):
    return tokmill.Encoding("toy", **TOY | changes)


@pytest.mark.parametrize(
    ("call", "kind", "named"),
    [
        (lambda: enc.decode_batch([[97], [97], [999]]), KeyError, "batch[2]"),
        (lambda: enc.decode_batch([97, 98]), TypeError, "batch[0]"),
        (lambda: enc.decode_batch({"input_ids": [[97]]}), TypeError, "batch must be a list"),
        (lambda: enc.decode_bytes_batch([[97], None]), TypeError, "batch[1]"),
        (lambda: enc.decode_tokens_bytes([97, -100]), OverflowError, "tokens[1], which is -100"),
        (lambda: enc.with_tokens({"pad_token": "<pad>"}), TypeError, "list(tokens.values())"),
        (lambda: enc.save(None), TypeError, "path must be"),
        (lambda: toy(mergeable_ranks={0: b"a"}), TypeError, "mergeable_ranks must map"),
        (lambda: toy(mergeable_ranks=[b"a"]), TypeError, "mergeable_ranks"),
        (lambda: toy(special_tokens={"<s>": -1}), OverflowError, "'<s>': -1"),
        (lambda: toy(special_tokens=["<s>"]), TypeError, "special_tokens"),
        (lambda: toy(pat_str=None), TypeError, "pat_str"),
        (lambda: tokmill.from_file("a.tiktoken", special_tokens=["<s>"]), TypeError, "special_tokens must be a dict"),
        (lambda: tokmill.from_file("vocab.txt", lowercase="no"), TypeError, "lowercase must be"),
        (lambda: tokmill.from_merges("merges.txt", {"a": 0}), TypeError, "vocab must be"),
        (lambda: tokmill.from_pretrained(None), TypeError, "repo must be a str or a folder"),
        (lambda: tokmill.pack({"id-1": "text"}, enc, 10), TypeError, "chunks must be a list"),
        (lambda: tokmill.pack(["a", ("b", 0.5)], enc, 10), TypeError, "chunks[1]"),
        (lambda: tokmill.pack(["a"], 10, enc), TypeError, "an encoding must be"),
        (lambda: tokmill.cost("m", input_tokens=1, prices={"input": 1, "input_mtok": 2}), ValueError, "two names"),
        (lambda: tokmill.cost("m", input_tokens=1, provider=["openai"]), TypeError, "provider must be"),
        (lambda: chat.count([HI, {"role": "user", "content": b"a"}], "gpt-4"), TypeError, "messages[1]"),
        (lambda: chat.count([HI, HI | {"role": "human"}], "gpt-4", system="a"), ValueError, "messages[1]"),
        (lambda: chat.count([HI], "gpt-4", extra_body=[1]), TypeError, "extra_body must be"),
        (lambda: chat.fit([HI], "gpt-4", max_input_tokens=1e3), TypeError, "max_input_tokens must be"),
        (lambda: chat.render([HI], enc, chat_template="tool_use"), ValueError, "neither Jinja nor"),
        (lambda: chat.render([HI], enc, chat_template="./chatml.jinja"), ValueError, "neither Jinja nor"),
        (lambda: chat.render([HI], enc, add_generation_prompt="false"), TypeError, "add_generation_prompt must"),
    ],
)
def test_an_error_names_the_argument_or_the_item(call, kind, named):
    with pytest.raises(kind) as caught:
        call()
    assert named in " ".join([str(caught.value), *getattr(caught.value, "__notes__", [])])


def test_decode_with_offsets_reads_an_iterator_once():
    assert enc.decode_with_offsets(iter([97, 98])) == ("ab", [0, 1])


def test_fit_counts_an_iterator_in_a_request_every_time():
    template = "{% for part in documents + messages %}{{ part.content }}{% endfor %}"
    request = {"chat_template": template, "chat_template_kwargs": {"documents": iter([{"content": "x" * 10}])}}
    # Each byte is a token: ten for the document, and two for each message.
    assert len(chat.fit([HI] * 5, enc, max_input_tokens=14, **request)) == 2


def test_from_file_takes_any_mapping_and_a_path_in_bytes(tmp_path):
    enc.save(tmp_path / "toy.tiktoken")
    special = MappingProxyType({"<s>": 300})
    loaded = tokmill.from_file(bytes(tmp_path / "toy.tiktoken"), pattern="gpt2", special_tokens=special)
    assert loaded.encode("a<s>", allowed_special="all") == [97, 300]
