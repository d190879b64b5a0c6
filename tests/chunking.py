"""What the tests of `chunk` share."""

from itertools import pairwise


def texts(chunks):
    return [chunk.text for chunk in chunks]


def checked(enc, text, budget, overlap=0, framed=False, syntax=None):
    """The chunks, held to every guarantee but where they break."""
    chunks = enc.chunk(text, budget, overlap, add_special_tokens=framed, syntax=syntax)
    if not chunks:
        assert not text.strip()
        return chunks
    assert not (text[: chunks[0].start] + text[chunks[-1].end :]).strip()
    for chunk in chunks:
        assert chunk.text == text[chunk.start : chunk.end] != ""
        assert chunk.n_tokens == len(enc.encode_ordinary(chunk.text, add_special_tokens=framed)) <= budget
    for left, right in pairwise(chunks):
        assert left.start < right.start
        assert left.end < right.end
        if overlap:
            shared = text[right.start : left.end]
            assert shared
            assert enc.count(shared) <= overlap or len(shared) == 1 or shared == "\ud83d\ude00"
        else:
            assert left.end <= right.start
            assert not text[left.end : right.start].strip()
    return chunks


def is_held(part, chunks):
    return any(part in chunk.text for chunk in chunks)


def stays_whole(enc, text, part, syntax):
    """At every budget that the part fits and the text does not."""
    assert part in text
    for budget in range(enc.count(part), enc.count(text)):
        assert is_held(part, checked(enc, text, budget, syntax=syntax)), budget
