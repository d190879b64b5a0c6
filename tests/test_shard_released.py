"""Folders that version 0.1.0 left, finished or not. They stand for users' folders: never change them.

Each folder in shards-0.1.0 has what that version wrote for a job, and its journal from a run that was stopped after
two shards. Run as a script under that version, this file makes those that are missing.
"""

import json
import os
import shutil
import tempfile
from contextlib import chdir
from pathlib import Path

import pytest

import corpora
import tokmill
from corpora import contents, inodes, jsonl, read_parquet, stop_before, write

STORED = Path(__file__).parent / "shards-0.1.0"
JOURNAL = "unfinished.journal"

FILES = {
    "in/a.jsonl": jsonl(["The mill turns.", "", "Grain goes in,"]) + b"oops\n" + jsonl(["and flour comes out.", ""]),
    "in/b.txt": b"Night falls.",
    "in/c.jsonl": jsonl(["", "The wheel stops."]),
}
UNFINISHED = {"in/_temporary/0/part.jsonl": jsonl(["Half of a task's rows."])}
JOBS = {
    **{format: {"format": format} for format in corpora.FORMATS},
    "llmc-llama3": {"format": "llmc"},
    "listed-twice": {"format": "nanogpt", "inputs": ["in", "in/b.txt"], "shard_tokens": 12},
}


def prepare(job):
    """Writes the job's inputs in the working folder, and gives its arguments."""
    files = FILES | UNFINISHED if job == "listed-twice" else FILES
    for name, content in files.items():
        os.utime(write(Path(name), content), (0, 0))
    encoding = corpora.llama3() if job == "llmc-llama3" else "gpt2"
    return {"inputs": "in", "out": "out", "encoding": encoding, "shard_tokens": 7, "skip_bad": True} | JOBS[job]


def finished(job):
    """Git may have changed the line ends of text."""
    files = contents(STORED / job)
    del files[JOURNAL]
    files["manifest.json"] = files["manifest.json"].replace(b"\r\n", b"\n")
    return files


def restore_stopped(job, shards=2):
    lines = (STORED / job / JOURNAL).read_text("utf-8").splitlines(keepends=True)[: 1 + shards]
    write(Path("out", JOURNAL), "".join(lines))
    for nth in range(shards):
        for path in (STORED / job).glob(f"shard-{nth:06}.*"):
            shutil.copy(path, "out")


def assert_finished_as_stored(job):
    if job != "parquet":
        assert contents("out") == finished(job)
        return
    # A Parquet file names the release of PyArrow that wrote it.
    assert read_parquet(Path("out")) == read_parquet(STORED / job)
    manifests = [json.loads(files["manifest.json"]) for files in (contents("out"), finished(job))]
    for manifest in manifests:
        for shard in manifest["shards"]:
            shard["files"] = [file["name"] for file in shard["files"]]
    assert manifests[0] == manifests[1]


pytestmark = pytest.mark.filterwarnings("ignore:this job lists a file twice")


@pytest.fixture(autouse=True)
def working_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("job", JOBS)
def test_an_unfinished_job_ends_with_the_bytes_that_its_own_version_wrote(job):
    arguments = prepare(job)
    restore_stopped(job)
    kept = inodes(Path("out"))
    stop_before("manifest", **arguments)
    tokmill.shard(**arguments)
    assert_finished_as_stored(job)
    assert kept.items() < inodes(Path("out")).items()


@pytest.mark.parametrize("job", JOBS)
def test_a_finished_job_checks_as_complete(job):
    for name, content in finished(job).items():
        write(Path("out", name), content)
    assert tokmill.shard(**prepare(job), verify=True) == json.loads(finished(job)["manifest.json"])
    assert contents("out") == finished(job)


@pytest.mark.filterwarnings("ignore:left out")
@pytest.mark.parametrize("job", ["megatron", "llmc-llama3", "listed-twice"])
def test_a_new_job_has_the_new_rules(job):
    tokens = json.loads(finished(job)["manifest.json"])["tokens"]
    manifest = tokmill.shard(**prepare(job))
    # Three empty documents lose their end of text. b.txt has 3 tokens and the unfinished file 7, with an end each.
    assert tokens - manifest["tokens"] == {"megatron": 3, "llmc-llama3": 0, "listed-twice": 12}[job]
    assert manifest["settings"]["eot"] == (128_000 if job == "llmc-llama3" else 50256)


def test_a_job_that_lists_a_file_twice_says_so():
    arguments = prepare("listed-twice")
    restore_stopped("listed-twice")
    with pytest.warns(UserWarning, match="lists a file twice") as caught:
        tokmill.shard(**arguments)
    assert len(caught) == 1


def test_an_unfinished_job_keeps_its_rules_when_an_input_is_left_out():
    arguments = prepare("megatron")
    restore_stopped("megatron", shards=1)
    os.remove("in/b.txt")
    manifest = tokmill.shard(**arguments)
    assert [input["documents"] for input in manifest["inputs"]] == [5, 2]


def test_a_new_job_with_the_old_end_of_text_is_not_taken_for_an_old_one():
    arguments = prepare("llmc-llama3")
    stop_before("shard-000001", **arguments, eot=128_001)
    with pytest.raises(ValueError, match="eot was 128001, and is now 128000"):
        tokmill.shard(**arguments)


def store(job):
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        arguments = prepare(job)
        stop_before("shard-000002", **arguments | {"out": "stopped"})
        tokmill.shard(**arguments)
        shutil.copy(Path("stopped", JOURNAL), "out")
        shutil.copytree("out", STORED / job)


if __name__ == "__main__":
    for job in JOBS:
        if not (STORED / job).exists():
            store(job)
