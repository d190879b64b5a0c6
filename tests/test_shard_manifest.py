"""What users store. The stored folder and fingerprints here stand for theirs: add to them, and never change them."""

import hashlib
import json
import os
import pickle
import struct

import pytest

import corpora
import families
import tokmill
from corpora import contents, write
from fixtures import DATA

ROWS = b'{"text": "hello world"}\noops\n{"text": "hello"}\n'
SHARDS = [struct.pack("<3H", 31373, 995, 50256), struct.pack("<2H", 31373, 50256)]
SETTINGS = {"encoding": "gpt2", "format": "nanogpt", "shard_tokens": 3, "skip_bad": True}

FINGERPRINTS = {
    "gpt2": "cdef242a7a919d272bf548a6a5a969e42888c46e11ac965c73e3df1f413e4d76",
    "o200k": "1bb260a2d345010c187f9f4aab4bf6ce1e806e212c1e4e7372cf8e22c620f0c4",
    "byte-level-json": "d46caae5ccf2906677039b24bb2fac42f3df48b9d29f734444db0086ee8150c0",
    "wordpiece": "d9226c679de4cfbd7952df84a50d1b56bd17834719b1e1b375a2c9b0ba1b4c39",
    "unigram-json": "7b684c8acaf1b92054b9cc71a7f1b2ebeee3bef3359d50b45889685da3df0d57",
    "unigram-model": "ecf77fde71a236278d787ca26940242c712f2877d88569ce6b840ffbd3e8aa20",
    "bpe-model": "368d8d3a3c67a9262ca19cd35d843e1dc8c4ee83e573ec758002d72b023051ff",
}


def sha256(data):
    return hashlib.sha256(data).hexdigest()


def stored_shard(nth):
    file = {"name": f"shard-00000{nth}.bin", "bytes": len(SHARDS[nth]), "sha256": sha256(SHARDS[nth])}
    return {"documents": 1, "tokens": len(SHARDS[nth]) // 2, "files": [file]}


PLAN_1 = {
    "kind": "tokmill-shards",
    "version": 1,
    "tokmill": "0.1.0",
    "tokenizer": {"name": "gpt2", "fingerprint": FINGERPRINTS["gpt2"], "n_vocab": 50257, "markers": []},
    "settings": {
        "format": "nanogpt",
        "dtype": "uint16",
        "field": "text",
        "eot": 50256,
        "eot_side": "after",
        "shard_tokens": 3,
    },
    "inputs": [{"path": "a.jsonl", "format": "jsonl", "bytes": 47, "modified_us": 7, "sample_sha256": sha256(ROWS)}],
}
BAD_ROW = {"path": "a.jsonl", "line": 2, "reason": 'expected a JSON object, and found "oops" at byte 1'}
MANIFEST_1 = PLAN_1 | {
    "settings": PLAN_1["settings"] | {"skip_bad": True},
    "inputs": [PLAN_1["inputs"][0] | {"documents": 2, "tokens": 5}],
    "documents": 2,
    "tokens": 5,
    "shards": [stored_shard(0), stored_shard(1)],
    "skipped": {"count": 1, "rows": [BAD_ROW]},
}
ENTRY_1 = {
    "shard": stored_shard(0),
    "mark": {"input": 0, "offset": 24, "row": 1, "documents": 1, "tokens": 3, "skipped": 0},
    "skipped": [],
    "starts": [[0, 0]],
}


@pytest.fixture
def out(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    os.utime(write(tmp_path / "a.jsonl", ROWS), ns=(0, 7000))
    return tmp_path / "out"


def store(out, manifest):
    for nth, shard in enumerate(SHARDS):
        write(out / f"shard-00000{nth}.bin", shard)
    write(out / "manifest.json", manifest if isinstance(manifest, str) else json.dumps(manifest))


def test_the_manifest_is_as_documented(out):
    returned = tokmill.shard("a.jsonl", out=out, **SETTINGS)
    assert returned == json.loads((out / "manifest.json").read_bytes()) == MANIFEST_1 | {"tokmill": tokmill.__version__}


def test_a_finished_folder_of_version_1_is_recognised_and_left_alone(out):
    """Also with keys that a later release added, and with the BOM of an editor."""
    stored = MANIFEST_1 | {"later": 1, "settings": MANIFEST_1["settings"] | {"later": 2}}
    store(out, "\ufeff" + json.dumps(stored))
    before = contents(out)
    assert tokmill.shard("a.jsonl", out=out, **SETTINGS) == stored
    assert contents(out) == before


def test_an_unfinished_folder_of_version_1_resumes(out):
    write(out / "shard-000000.bin", SHARDS[0])
    write(out / "unfinished.journal", f"{json.dumps(PLAN_1)}\n{json.dumps(ENTRY_1)}\n")
    inode = (out / "shard-000000.bin").stat().st_ino
    assert tokmill.shard("a.jsonl", out=out, **SETTINGS) == MANIFEST_1
    assert (out / "shard-000000.bin").stat().st_ino == inode and (out / "shard-000001.bin").read_bytes() == SHARDS[1]


@pytest.mark.parametrize(
    ("manifest", "message"),
    [
        (MANIFEST_1 | {"version": 2}, "has version 2.*upgrade tokmill"),
        (MANIFEST_1 | {"shards": [3]}, "is damaged"),
        (PLAN_1, "is damaged"),
        (json.dumps(MANIFEST_1)[:-9], "is damaged"),
        ([], "not written by tokmill"),
    ],
)
def test_a_manifest_that_we_cannot_read_is_refused(out, manifest, message):
    store(out, manifest)
    with pytest.raises(ValueError, match=f"manifest.json.*{message}"):
        tokmill.shard("a.jsonl", out=out, **SETTINGS)


@pytest.mark.parametrize("format", corpora.FORMATS)
def test_the_manifest_has_the_size_and_checksum_of_every_file(out, format):
    manifest = tokmill.shard("a.jsonl", out=out, **SETTINGS | {"format": format})
    listed = {file["name"]: (file["bytes"], file["sha256"]) for shard in manifest["shards"] for file in shard["files"]}
    assert listed == {name: (len(data), sha256(data)) for name, data in contents(out).items() if "shard" in name}


def fingerprint(encoding):
    return sha256(encoding._canonical_form())


@pytest.mark.parametrize("family", FINGERPRINTS)
def test_a_fingerprint_never_changes_not_even_on_the_way_to_a_worker(family):
    enc = tokmill.get_encoding("gpt2") if family == "gpt2" else families.load(family)
    twin = tokmill.Encoding._blank("another name")
    twin._share(enc)
    assert fingerprint(enc) == fingerprint(pickle.loads(pickle.dumps(twin))) == FINGERPRINTS[family]


@pytest.mark.filterwarnings("ignore:.*these have none")
def test_the_fingerprint_follows_what_decides_the_ids_and_nothing_else(tmp_path):
    def changed(edit):
        file = json.loads((DATA / "smollm2/tokenizer.json").read_bytes())
        edit(file)
        return fingerprint(tokmill.from_file(write(tmp_path / "tokenizer.json", json.dumps(file))))

    original = fingerprint(tokmill.from_file(DATA / "smollm2"))
    assert changed(lambda file: file.update(decoder=None, post_processor=None)) == original
    others = {
        changed(lambda file: file["model"]["merges"].pop()),
        changed(lambda file: file.update(normalizer={"type": "NFC"})),
        changed(lambda file: file["pre_tokenizer"]["pretokenizers"].pop(0)),
        changed(lambda file: file["added_tokens"][1].update(special=False)),
    }
    assert len(others - {original}) == 4
