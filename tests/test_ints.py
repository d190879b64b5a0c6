"""The ints in a list of IDs are laid out by tokmill, and must pass for Python's own."""

import gc
import json
import marshal
import pickle
import subprocess
import sys
import tomllib
from pathlib import Path

import numpy as np
import pytest

import tokmill

IDS = [0, 1, 2, 255, 256, 257, 1023, 1024, 1025, 32767, 32768, 65536, 2**19 - 1]


def through_encoding(ids):
    letters = [chr(ord("a") + nth) for nth in range(len(ids))]
    ranks = {letter.encode(): rank for letter, rank in zip(letters, ids, strict=True)}
    return tokmill.Encoding("toy", pat_str=".", mergeable_ranks=ranks, special_tokens={}).encode("".join(letters))


@pytest.fixture(autouse=True, scope="module")
def past_the_ordinary_ints():
    """The first few thousand IDs of a process are Python's own objects."""
    enc = tokmill.Encoding("toy", pat_str=".", mergeable_ranks={b"a": IDS[-1]}, special_tokens={})
    enc.encode("a" * 10_000)
    assert enc.encode("a")[0] is enc.encode("a")[0]


@pytest.mark.posix
def test_the_table_is_made_after_some_thousands_of_ids_and_a_forked_child_starts_with_its_low_end():
    program = """
import os, tokmill
enc = tokmill.Encoding("toy", pat_str=".", mergeable_ranks={b"a": 2000, b"b": 100_000}, special_tokens={})
is_shared = lambda text: enc.encode(text)[0] is enc.encode(text)[0]
print(is_shared("a"), is_shared("b"))
kept = enc.encode("ab" * 10_000)
print(is_shared("a"), is_shared("b"), flush=True)
if os.fork() == 0:
    print(is_shared("a"), is_shared("b"))
    assert enc.encode("b" * 1_100_000) == [100_000] * 1_100_000
    print(is_shared("b"), enc.decode(kept) == "ab" * 10_000, set(kept) == {2000, 100_000})
else:
    os.wait()"""
    lines = subprocess.check_output([sys.executable, "-c", program], text=True).splitlines()
    # From 3.12 on, using an object writes nothing, so the child shares its parent's whole table.
    assert lines == ["False False", "True True", f"True {sys.version_info >= (3, 12)}", "True True True"]


@pytest.mark.parametrize("ids", [IDS, [*IDS, 2**19], [5, 2**30, 2**32 - 2]])
@pytest.mark.parametrize(
    "use",
    [
        repr,
        sum,
        set,
        json.dumps,
        lambda ids: pickle.loads(pickle.dumps(ids)),
        lambda ids: marshal.loads(marshal.dumps(ids)),
        lambda ids: np.array(ids).tolist(),
        lambda ids: [(type(n), bool(n), hash(n), float(n), n.bit_length(), n.to_bytes(4)) for n in ids],
        lambda ids: [(-n, ~n, n + 1, n * n, n << 40, n % 7, 7 ** (n % 3), range(0, 9, n or 1)) for n in ids],
        lambda ids: sorted(ids, reverse=True),
    ],
)
def test_ids_behave_as_any_int(ids, use):
    assert use(through_encoding(ids)) == use(ids)


@pytest.mark.parametrize("repeats", [1, 7, 6000])
def test_a_list_of_any_length_may_have_ids_that_are_past_the_table(repeats):
    ranks = {bytes([ord("a") + nth]): rank for nth, rank in enumerate([*IDS, 2**19, 2**31])}
    enc = tokmill.Encoding("toy", pat_str=".", mergeable_ranks=ranks, special_tokens={})
    text = b"".join(ranks).decode()
    assert enc.encode(text[:-2] * repeats + text) == IDS * repeats + list(ranks.values())


def test_decoding_reads_our_ints_and_pythons_alike():
    enc = tokmill.get_encoding("o200k_base")
    ours = enc.encode('!"# unbelievable 日本語')
    mixed = [number for pair in zip(ours, json.loads(json.dumps(ours)), strict=True) for number in pair]
    assert enc.decode_bytes(mixed) == b"".join(2 * enc.decode_single_token_bytes(number) for number in ours)


def test_ids_outlive_their_lists_and_are_never_changed_in_place():
    kept = through_encoding(IDS)
    for _ in range(100):
        ids = through_encoding(IDS)
        while ids:
            number = ids.pop()
            number += 1
    gc.collect()
    assert kept == through_encoding(IDS) == IDS


def test_ints_are_forged_on_just_the_versions_that_we_release_for():
    project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text("utf-8"))["project"]
    released = [int(name.rpartition(".")[2]) for name in project["classifiers"] if "Python :: 3." in name]
    assert (min(released), max(released)) == tokmill._native.TESTED_MINOR_VERSIONS


def test_pythons_ints_of_any_size_are_read_from_a_list_as_from_an_iterator():
    ids = [0, 1, 256, 257, 2**15, 2**30 - 1, 2**30, 2**30 + 1, 2**32 - 2]
    ranks = {bytes([letter]): rank for letter, rank in enumerate(ids, ord("a"))}
    enc = tokmill.Encoding("toy", pat_str=".", mergeable_ranks=ranks, special_tokens={})
    assert enc.decode(ids) == enc.decode(tuple(ids)) == enc.decode(iter(ids)) == "abcdefghi"
    for outside in (-1, -257, 2**32 + 1, 2**60 + 1):
        assert enc.decode([1, outside], skip_unknown=True) == "b"
