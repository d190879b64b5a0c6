"""Inputs and shards that change between runs, or during one."""

import gzip
import json
import os
import random
import tracemalloc
from pathlib import Path

import pytest

import tokmill
from corpora import FORMATS, contents, inodes, jsonl, stop_before, write
from tokmill._shard import json_stream
from tokmill._shard.job import Job

# Each word is one token of GPT-2's, so a row and its end of text are four.
ROW = "one two three"
SETTINGS = {"encoding": "gpt2", "shard_tokens": 8}


@pytest.fixture(autouse=True)
def working_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def rows(name, count, text=ROW):
    return write(Path(name), jsonl([text] * count))


def assert_resumes_like_a_new_run(inputs, **settings):
    assert tokmill.shard(inputs, out="out", **settings) == tokmill.shard(inputs, out="new", **settings)
    assert contents("out") == contents("new")


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize("change", ["mended", "replaced", "left out", "joined by another"])
def test_a_job_resumes_after_a_change_to_an_input_that_no_shard_holds(format, change):
    settings = SETTINGS | {"format": format}
    rows("in/a.jsonl", 5)
    whole = gzip.compress(jsonl(["four"] * 9))
    broken = write(Path("in/b.jsonl.gz"), whole[:30])
    with pytest.raises(ValueError, match=r"b\.jsonl\.gz"):
        tokmill.shard("in", out="out", **settings)
    kept = inodes(Path("out"))
    broken.unlink()
    if change in ("mended", "joined by another"):
        write(broken, whole)
    if change in ("replaced", "joined by another"):
        rows("in/aa.jsonl", 3, "five")
    assert_resumes_like_a_new_run("in", **settings)
    assert len(kept) >= 2 and kept.items() <= inodes(Path("out")).items()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda: rows("in/a.jsonl", 4), "in/a.jsonl has changed"),
        (lambda: rows("in/b.jsonl", 10), "in/b.jsonl has changed"),
        (lambda: os.remove("in/a.jsonl"), "in/b.jsonl has replaced in/a.jsonl"),
        (lambda: os.remove("in/b.jsonl"), "in/b.jsonl is left out"),
        (lambda: rows("in/ab.jsonl", 1), "in/ab.jsonl has replaced in/b.jsonl"),
    ],
)
def test_a_change_to_an_input_that_a_shard_holds_is_refused_by_name(change, message):
    rows("in/a.jsonl", 3)
    rows("in/b.jsonl", 9)
    stop_before("shard-000003", "in", out="out", **SETTINGS)
    before = contents("out")
    change()
    with pytest.raises(ValueError, match=message):
        tokmill.shard("in", out="out", **SETTINGS)
    assert contents("out") == before


def test_an_input_that_gave_nothing_may_be_mended_at_the_cost_of_the_shards_after_it():
    rows("in/a.jsonl", 3)
    rows("in/b.jsonl", 0)
    rows("in/c.jsonl", 9)
    stop_before("shard-000004", "in", out="out", **SETTINGS)
    rows("in/b.jsonl", 1, "four")
    rows("in/c.jsonl", 8)
    with pytest.raises(ValueError, match=r"c\.jsonl has changed"):
        tokmill.shard("in", out="out", **SETTINGS)
    rows("in/c.jsonl", 9)
    with pytest.warns(UserWarning, match=r"b\.jsonl has changed, so the 3 shards from there on are made again"):
        tokmill.shard("in", out="out", **SETTINGS)
    tokmill.shard("in", out="new", **SETTINGS)
    assert contents("out") == contents("new")


def test_a_finished_folder_takes_no_new_input():
    rows("in/a.jsonl", 3)
    tokmill.shard("in", out="out", **SETTINGS)
    rows("in/b.jsonl", 1)
    with pytest.raises(ValueError, match=r"in/b\.jsonl is new"):
        tokmill.shard("in", out="out", **SETTINGS)


def files_in_shards(inputs, out, settings):
    """How many of the inputs, from the first, reach to the end of the finished shards."""
    lines = map(json.loads, Path(out, "unfinished.journal").read_text("utf-8").splitlines())
    shards = [line["shard"] for line in lines if "shard" in line]
    documents = sum(shard["documents"] for shard in shards)
    tokens = sum(shard["tokens"] for shard in shards)
    whole = tokmill.shard(inputs, out=f"{out}-whole", **settings)
    for count, input in enumerate(whole["inputs"]):
        if documents <= 0 and tokens <= 0:
            return count
        documents -= input["documents"]
        tokens -= input["tokens"]
    return len(inputs)


@pytest.mark.filterwarnings("ignore:.*are made again")
@pytest.mark.parametrize("seed", range(48))
def test_a_job_whose_later_inputs_keep_changing_ends_like_a_new_run(seed):
    """Shards of a few tokens often end where a file does, or beside an empty document or a bad row."""
    rng = random.Random(seed)
    settings = {"encoding": "gpt2", "format": FORMATS[seed % 4], "eot": [None, "auto"][seed // 4 % 2]}
    settings |= {"shard_tokens": rng.randint(1, 4), "skip_bad": True}

    def new_files(count):
        lines = [jsonl([""]), jsonl(["a"]), jsonl(["a b"]), b"bad\n"]
        names = [f"{rng.getrandbits(40):x}.jsonl" for _ in range(count)]
        return [write(Path(name), b"".join(rng.choices(lines, k=rng.randint(0, 4)))) for name in names]

    inputs = [rows("first.jsonl", 1, "a b"), *new_files(3)]
    for round in range(2):
        count = len(tokmill.shard(inputs, out=f"count-{round}", **settings)["shards"])
        done = len({path.stem for path in Path("out").glob("shard-*")})
        stop = rng.choice(["manifest", *(f"shard-{nth:06}" for nth in range(done, count))])
        stop_before(stop, inputs, out="out", **settings)
        held = files_in_shards(inputs, "out", settings)
        os.rename("out-whole", f"whole-{round}")
        inputs = inputs[: max(1, held)] + new_files(rng.randint(0, 3))
    tokmill.shard(inputs, out="out", **settings)
    tokmill.shard(inputs, out="new", **settings)
    assert contents("out") == contents("new")


def test_an_input_that_changes_before_its_turn_can_be_resumed_from():
    rows("in/a.jsonl", 5)
    rows("in/b.jsonl", 1)
    job = Job("in", "out", "gpt2", "megatron", "text", "auto", 8, False, None)
    rows("in/b.jsonl", 7)
    with pytest.raises(ValueError, match=r"b\.jsonl changed after this run began"):
        job.run(1, None)
    assert_resumes_like_a_new_run("in", **SETTINGS)


def spoil(path):
    """Keeps the size and the date, as a bad copy may."""
    status = os.stat(path)
    write(Path(path), bytes(status.st_size))
    os.utime(path, ns=(0, status.st_mtime_ns))


@pytest.mark.parametrize(("damage", "verify"), [(os.remove, False), (spoil, True)])
def test_a_shard_that_is_lost_during_the_run_is_reported_and_then_made_again(damage, verify):
    rows("a.jsonl", 9)
    job = Job("a.jsonl", "out", "gpt2", "megatron", "text", "auto", 8, False, None, verify)
    with pytest.raises(ValueError, match=r"shard-000001\.idx is missing or has changed: the same command"):
        job.run(1, None, lambda _: damage("out/shard-000001.idx"))
    assert not os.path.exists("out/manifest.json")
    assert_resumes_like_a_new_run("a.jsonl", verify=verify, **SETTINGS)


def test_verify_names_the_damaged_shards_of_a_finished_folder_whatever_their_dates():
    rows("a.jsonl", 9)
    manifest = tokmill.shard("a.jsonl", out="out", **SETTINGS)
    assert tokmill.shard("a.jsonl", out="out", verify=True, **SETTINGS) == manifest
    for name in ("out/shard-000000.bin", "out/shard-000003.idx"):
        os.utime(name, (0, 0))
        spoil(name)
    assert tokmill.shard("a.jsonl", out="out", **SETTINGS) == manifest
    with pytest.raises(ValueError, match=r"shard-000000\.bin is missing or has changed, as with shard-000003\.idx"):
        tokmill.shard("a.jsonl", out="out", verify=True, **SETTINGS)


@pytest.mark.parametrize("link", [Path.hardlink_to, pytest.param(Path.symlink_to, marks=pytest.mark.posix)])
def test_a_job_never_writes_over_one_of_its_inputs(link):
    rows("a.jsonl", 9)
    stop_before("shard-000000", "a.jsonl", out="out", **SETTINGS)
    inside = rows("out/shard-000000.bin", 1)
    link(Path("link.jsonl"), inside)
    before = contents("out")
    for inputs in (inside, "link.jsonl", "out/unfinished.journal"):
        with pytest.raises(ValueError, match="is among the files written in out"):
            tokmill.shard(inputs, out="out", input_format="jsonl", **SETTINGS)
    with pytest.raises(ValueError, match="both an input and the output folder"):
        tokmill.shard("out", out="out", **SETTINGS)
    assert contents("out") == before


def test_a_users_own_files_in_the_folder_outlive_the_job():
    rows("a.jsonl", 9)
    stop_before("shard-000002", "a.jsonl", out="out", **SETTINGS)
    own = [write(Path("out", name), "mine") for name in (".partial-notes/a", "shard-000009.parquet", "shard-list")]
    tokmill.shard("a.jsonl", out="out", **SETTINGS)
    assert [path.read_text("utf-8") for path in own] == ["mine"] * 3


@pytest.mark.parametrize("out", ["notes.txt", "notes.txt/out"])
def test_an_output_that_cannot_be_made_is_found_before_the_inputs_are(out):
    write(Path("notes.txt"), "mine")
    with pytest.raises(OSError, match=out):
        tokmill.shard("missing.jsonl", out=out, **SETTINGS)
    assert contents(".") == {"notes.txt": b"mine"}


def test_memory_stays_under_a_kilobyte_for_each_file(monkeypatch):
    """For a job that is stopped, resumed with another last input, and then checked."""
    count = 1500
    for nth in range(count):
        write(Path(f"in/{nth:060}.txt"), "a")
    monkeypatch.setattr(json_stream, "BLOCK", 1024)
    # The canonical form of a real vocabulary is larger than all the rest.
    toy = tokmill.Encoding("toy", pat_str=".", mergeable_ranks={b"a": 0}, special_tokens={"<|endoftext|>": 1})
    settings = {"encoding": toy, "out": "out", "format": "nanogpt", "shard_tokens": 2000}
    tracemalloc.start()
    try:
        stop_before("shard-000001", "in", **settings)
        write(Path("in/z.txt"), "a")
        for _ in range(2):
            assert tokmill.shard("in", **settings)["documents"] == count + 1
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < 1000 * count


@pytest.mark.parametrize("size", [1, 2, 3, 7, 1000])
def test_json_reads_the_same_in_blocks_of_any_size(size):
    value = {"a": 1.5e30, "inputs": [12, {"b": 'é"]'}, [], None], "c": {"inputs": [1]}, "d": -10}
    text = json.dumps(value, indent=1) + "\n"
    assert b"".join(json_stream.dump(value, "inputs", value["inputs"], 4, 1)) == text.encode()

    def load(text):
        return json_stream.load((text[at : at + size] for at in range(0, len(text), size)), "inputs", list)

    assert load(text) == value
    for damaged in [*(text[:end] for end in range(len(text) - 1)), text + "1", '{"inputs": [1,]}', "{1: 2}"]:
        with pytest.raises(ValueError):
            load(damaged)
