"""A call with one short `str` and no other argument takes a shorter way in. It must do what the general way does."""

import inspect
import sys

import pytest

import tokmill
from families import tricky_texts

METHODS = ["encode", "encode_ordinary", "count"]


def outcome(call, *arguments, **keywords):
    try:
        return call(*arguments, **keywords)
    except Exception as error:
        return type(error), str(error)


@pytest.mark.parametrize("name", METHODS)
def test_a_text_by_position_gives_what_it_gives_by_keyword(enc, name):
    class Subclass(str):
        pass

    method = getattr(enc, name)
    specials = [f"a{token}" for token in sorted(enc.special_tokens_set)[:3]]
    texts = [
        *tricky_texts(60, parts=12),
        *specials,
        "",
        "\ud800",
        "a " * 2047,
        "a " * 2048,
        Subclass("hi"),
        b"hi",
        None,
    ]
    for text in texts:
        assert outcome(method, text) == outcome(method, text=text)


@pytest.mark.parametrize("name", METHODS)
def test_the_method_keeps_its_signature_and_its_errors(ours, name):
    method = getattr(tokmill.Encoding, name)
    assert list(inspect.signature(method).parameters)[:2] == ["self", "text"]
    assert method.__name__ == name
    assert "token" in method.__doc__
    with pytest.raises(TypeError, match="text"):
        method(ours)
    with pytest.raises(TypeError, match="Encoding"):
        method("not an encoding", "hi")
    with pytest.raises(RuntimeError, match="__init__"):
        method(tokmill.Encoding.__new__(tokmill.Encoding), "hi")


@pytest.mark.parametrize("count", [0, 1, 7, 64, 65_536, 65_537])
def test_a_list_of_ids_grows_and_shrinks_like_any_other(ours, theirs, count):
    text = " a" * count
    ids = ours.encode(text)
    expected = theirs.encode(text)
    assert sys.getsizeof(ids) == sys.getsizeof([None] * count)
    for each in (ids, expected):
        each.insert(0, "first")
        each.extend(range(100))
        del each[1::2]
    assert ids == expected
