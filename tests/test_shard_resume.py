"""Runs that are killed, run out of room, or meet another."""

import os
import shutil

import pytest

import corpora
import tokmill
from corpora import FORMATS, Stop, command, contents, documents, inodes, jsonl, write
from tokmill._shard.job import Job

SETTINGS = {"encoding": "gpt2", "shard_tokens": 60_000, "skip_bad": True}
OPTIONS = ["-t", "gpt2", "--shard-tokens", "60000", "--skip-bad"]
KILL = "os.kill(os.getpid(), 9)"
# Windows has no SIGKILL. It ends the process as abruptly, with the number as its status.
KILLED = -9 if os.name == "posix" else 9


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    return corpora.mixed_corpus(tmp_path_factory.mktemp("corpus"))


@pytest.fixture(scope="module")
def undisturbed(corpus, tmp_path_factory):
    folders = {format: tmp_path_factory.mktemp(format) for format in FORMATS}
    for format, out in folders.items():
        tokmill.shard(corpus, out=out, format=format, **SETTINGS)
    return {format: contents(out) for format, out in folders.items()}


def signal_at_rename(nth, send=KILL):
    """Code that signals its own process just before a file is moved into place."""
    return f"""
import itertools, os
renames = itertools.count(1)
def hook(event, arguments):
    if event == "os.rename" and ".partial" in str(arguments[0]) and next(renames) == {nth}:
        {send}
sys.addaudithook(hook)
"""


def shards_in(folder):
    return {path.name: path.read_bytes() for path in folder.glob("shard-*")}


def stop_after(shards, corpus, out, format="nanogpt", skip_bad=True, then=None):
    """Runs until there are that many shards."""

    def progress(_):
        if list(out.glob(f"shard-{shards - 1:06}.*")):
            if then:
                then()
            raise Stop

    with pytest.raises(Stop):
        Job(corpus, out, "gpt2", format, "text", "auto", 60_000, skip_bad, None).run(None, None, progress)


@pytest.mark.parametrize("format", FORMATS)
def test_a_run_that_is_killed_again_and_again_ends_with_the_same_bytes(corpus, undisturbed, tmp_path, format):
    arguments, whole = [corpus, "--out", tmp_path, "--format", format, *OPTIONS], undisturbed[format]
    for nth in (1, 4, 6):
        assert command(*arguments, before=signal_at_rename(nth)).returncode == KILLED
        assert shards_in(tmp_path).items() <= whole.items() and not (tmp_path / "manifest.json").exists()
    kept = sorted(inodes(tmp_path).items())[:-1]
    assert command(*arguments).returncode == 0
    assert contents(tmp_path) == whole
    assert len(kept) >= 5 and set(kept) <= inodes(tmp_path).items()


@pytest.mark.parametrize("format", ["llmc", "megatron"])
def test_a_run_resumes_from_every_line_of_its_journal_and_from_a_torn_one(corpus, undisturbed, tmp_path, format):
    out, whole = tmp_path / "killed", undisturbed[format]
    last = command(corpus, "--out", out, "--format", format, *OPTIONS, before=signal_at_rename(len(whole)))
    assert last.returncode == KILLED
    lines = (out / "unfinished.journal").read_bytes().splitlines(keepends=True)
    assert len(lines) > 8
    for count in range(1, len(lines) + 1):
        copy = shutil.copytree(out, tmp_path / str(count))
        write(copy / "unfinished.journal", b"".join(lines[:count]) + b"".join(lines[count:])[:30])
        tokmill.shard(corpus, out=copy, format=format, **SETTINGS)
        assert contents(copy) == whole


def test_ctrl_c_stops_a_run_tidily(corpus, undisturbed, tmp_path):
    before = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)"
    before += signal_at_rename(3, "signal.raise_signal(signal.SIGINT)")
    done = command(corpus, "--out", tmp_path, *OPTIONS, before=before, TOKMILL_NUM_THREADS="1")
    assert (done.returncode, done.stderr) == (130, "") and not list(tmp_path.glob(".*"))
    tokmill.shard(corpus, out=tmp_path, **SETTINGS)
    assert contents(tmp_path) == undisturbed["megatron"]


@pytest.mark.posix("linux")
@pytest.mark.parametrize("format", FORMATS)
def test_a_run_that_fills_its_disk_resumes_to_the_same_bytes(corpus, undisturbed, tmp_path, format):
    """The disk is a tmpfs of half the size needed, which only the run's own mount namespace sees."""
    disk, out, whole = tmp_path / "disk", tmp_path / "out", undisturbed[format]
    disk.mkdir()
    mount = f"mount -t tmpfs -o size={sum(map(len, whole.values())) // 2} tmpfs '{disk}'"
    script = f"""{mount} && "$@"; status=$?; cp -a '{disk}' '{out}'; exit $status"""
    wrapper = ["unshare", "--map-root-user", "--mount", "sh", "-c", script, "sh"]
    done = command(corpus, "--out", disk, "--format", format, *OPTIONS, wrapper=wrapper)
    assert done.stderr == f"tokmill: {disk}: No space left on device. Make room, and the same command will resume\n"
    assert shards_in(out) and shards_in(out).items() < whole.items() and not list(out.glob(".*"))
    tokmill.shard(corpus, out=out, format=format, **SETTINGS)
    assert contents(out) == whole


@pytest.mark.parametrize("damage", [os.remove, lambda path: write(path, bytes(path.stat().st_size))])
def test_a_damaged_shard_is_made_again_or_reported(corpus, undisturbed, tmp_path, damage):
    stop_after(4, corpus, tmp_path)
    damage(tmp_path / "shard-000001.bin")
    tokmill.shard(corpus, out=tmp_path, format="nanogpt", **SETTINGS)
    assert contents(tmp_path) == undisturbed["nanogpt"]
    damage(tmp_path / "shard-000001.bin")
    with pytest.raises(ValueError, match=r"shard-000001\.bin is missing or has changed"):
        tokmill.shard(corpus, out=tmp_path, format="nanogpt", **SETTINGS)


def test_a_second_run_on_the_folder_is_refused(corpus, undisturbed, tmp_path):
    second = []
    arguments = [corpus, "--out", tmp_path, "--format", "nanogpt", *OPTIONS]
    stop_after(2, corpus, tmp_path, then=lambda: second.append(command(*arguments)))
    assert (second[0].returncode, second[0].stderr) == (
        2,
        f"tokmill: {tmp_path}: another run is writing to this folder\n",
    )
    assert command(*arguments).returncode == 0 and contents(tmp_path) == undisturbed["nanogpt"]


@pytest.mark.parametrize("is_finished", [False, True])
def test_other_settings_are_refused(corpus, tmp_path, is_finished):
    settings = {**SETTINGS, "format": "nanogpt"}
    stop_after(6, corpus, tmp_path)
    if is_finished:
        tokmill.shard(corpus, out=tmp_path, **settings)
    before = contents(tmp_path)
    for change, message in [
        ({"encoding": "p50k_base"}, "the tokenizer differs"),
        ({"format": "llmc"}, "format was 'nanogpt', and is now 'llmc'"),
        ({"field": "id"}, "field was 'text'"),
        ({"eot": None}, "eot was 50256"),
        ({"shard_tokens": 60_001}, "shard_tokens was 60000"),
        ({"skip_bad": False}, "begun with --skip-bad"),
        ({"input_format": "text"}, "a.jsonl was read as jsonl"),
    ]:
        with pytest.raises(ValueError, match=message):
            tokmill.shard(corpus, out=tmp_path, **settings | change)
    assert contents(tmp_path) == before


def test_a_large_input_must_keep_its_ends_and_its_date_but_may_move(tmp_path):
    data, out, settings = jsonl(documents()), tmp_path / "out", {**SETTINGS, "format": "nanogpt"}
    big, small = write(tmp_path / "big.jsonl", data), write(tmp_path / "small.txt", "one")
    stop_after(1, [big, small], out)
    status, before = big.stat(), contents(out)

    def refused(inputs, message):
        with pytest.raises(ValueError, match=message):
            tokmill.shard(inputs, out=out, **settings)

    refused([small], r"small\.txt has replaced .*big\.jsonl")
    write(big, data[:300_000] + data[300_000:].replace(b"the", b"THE", 1))
    refused([big, small], r"big\.jsonl may have changed")
    os.utime(write(big, data.replace(b"the", b"THE", 1)), ns=(0, status.st_mtime_ns))
    refused([big, small], r"big\.jsonl has changed")
    assert contents(out) == before
    os.utime(write(big, data), ns=(0, status.st_mtime_ns))
    moved = write(tmp_path / "elsewhere/small.txt", "one")
    assert tokmill.shard([big, moved], out=out, **settings)["documents"] == len(documents()) + 1


def test_an_input_that_changes_during_the_run_gives_no_manifest(tmp_path):
    corpus = write(tmp_path / "a.txt", "one")
    job = Job(corpus, tmp_path / "out", "gpt2", "nanogpt", "text", "auto", 10, False, None)
    with pytest.raises(ValueError, match="changed while it was being read"):
        job.run(1, None, lambda _: write(corpus, "three"))
    assert not (tmp_path / "out/manifest.json").exists()


def test_a_run_that_a_bad_row_stopped_goes_on_when_told_to_skip(corpus, undisturbed, tmp_path):
    with pytest.raises(ValueError, match="line 2001"):
        tokmill.shard(corpus, out=tmp_path, **SETTINGS | {"skip_bad": False})
    assert shards_in(tmp_path)
    tokmill.shard(corpus, out=tmp_path, **SETTINGS)
    assert contents(tmp_path) == undisturbed["megatron"]


def test_a_mistake_can_be_corrected_until_there_is_a_shard(tmp_path):
    corpus = write(tmp_path / "a.jsonl", jsonl("a"))
    with pytest.raises(ValueError, match="no field"):
        tokmill.shard(corpus, out=tmp_path / "out", encoding="gpt2", field="body")
    assert tokmill.shard(corpus, out=tmp_path / "out", encoding="gpt2")["tokens"] == 2


@pytest.mark.parametrize("name", ["train.bin", "manifest.json", "unfinished.journal", "shard-000000.bin"])
def test_a_folder_with_other_files_is_left_alone(corpus, tmp_path, name):
    write(tmp_path / name, "{}")
    with pytest.raises((FileExistsError, ValueError), match="empty folder"):
        tokmill.shard(corpus, out=tmp_path, **SETTINGS)
    assert contents(tmp_path) == {name: b"{}"}


@pytest.mark.posix("linux")
@pytest.mark.parametrize("name", ["a.jsonl", "a.txt"])
def test_memory_does_not_grow_with_the_input(tmp_path, name):
    report = (
        "import atexit; atexit.register(lambda: print(open('/proc/self/status').read().split('VmHWM:')[1].split()[0]))"
    )
    peaks = []
    for copies in (6, 60):
        corpus = write(tmp_path / name, (jsonl(documents()) + b'{"text": "a"}\n' * 10_000) * copies)
        arguments = [corpus, "--out", tmp_path / str(copies), "-t", "gpt2"]
        done = command(*arguments, before=report, TOKMILL_NUM_THREADS="2")
        peaks.append(int(done.stdout.split()[-1]))
    assert peaks[1] < 1.2 * peaks[0]
