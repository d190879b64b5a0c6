"""Corpora to shard, the reference's IDs for them, and readers of shards that owe nothing to tokmill."""

import json
import os
import subprocess
import sys
import types
from contextlib import chdir
from functools import cache
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
import tiktoken

import families
import tokmill
from fixtures import DATA

FORMATS = ["nanogpt", "llmc", "megatron", "parquet"]
EOT = 50256


@cache
def documents():
    """Enough to be read in several chunks: prose, odd text, and some that is empty."""
    texts = families.prose().split("\n\n")
    texts[::9] = families.tricky_texts(len(texts[::9]), extra=["<|endoftext|>", '"', "\\"])
    return ["", *texts, families.prose()[:60_000], "", ""]


@cache
def expected(name="r50k_base"):
    return list(map(tiktoken.get_encoding(name).encode_ordinary, documents()))


@cache
def llama3():
    """By a relative path, because that is the name that a manifest records."""
    with chdir(DATA / "llama3"):
        return tokmill.from_file("tokenizer.model")


def jsonl(texts, **options):
    return "".join(json.dumps({"id": nth, "text": text}, **options) + "\n" for nth, text in enumerate(texts)).encode()


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def write_parquet(path, texts, type=None, **options):
    import pyarrow as pa
    import pyarrow.parquet as pq

    path.parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(pa.table({"id": range(len(texts)), "text": pa.array(texts, type)}), path, **options)
    return path


def mixed_corpus(folder):
    """Every kind of input, each of several chunks, and each with a bad row or being one."""
    import gzip

    texts = documents()
    with_bad_rows = jsonl(texts[:2000]) + b"oops\n\n" + jsonl(texts[2000:]) + b"{}\n"
    write(folder / "a.jsonl", with_bad_rows)
    write(folder / "b.jsonl", b"")
    write(folder / "c.jsonl.gz", gzip.compress(with_bad_rows, 1))
    write(folder / "d.txt", families.prose())
    write(folder / "e.txt", b"caf\xe9")
    write_parquet(folder / "f.parquet", [*texts[:3000], None, *texts[3000:]], row_group_size=2500)
    return folder


def contents(folder):
    return {path.name: path.read_bytes() for path in Path(folder).iterdir()}


def inodes(folder):
    """Tells a shard that was kept from one that was made again."""
    return {path.name: (path.stat().st_ino, path.stat().st_mtime_ns) for path in folder.glob("shard-*")}


class Stop(Exception):
    pass


def stop_before(name, inputs, **options):
    """Runs a job up to the moment at which it would move the file `name` into place."""
    replace = os.replace

    def replace_or_stop(source, target):
        if os.path.basename(target).startswith(name):
            raise Stop
        replace(source, target)

    with mock.patch("os.replace", replace_or_stop), pytest.raises(Stop):
        tokmill.shard(inputs, **options)


def flat(lists):
    return [id for ids in lists for id in ids]


def read_nanogpt(folder):
    return [np.memmap(path, "<u2", "r").tolist() for path in sorted(folder.glob("*.bin"))]


def read_llmc(folder):
    """No reader can be installed, so this makes the checks that llm.c's loaders make."""
    shards = []
    for path in sorted(folder.glob("*.bin")):
        magic, version, count, *rest = np.fromfile(path, "<i4", 256).tolist()
        ids = np.fromfile(path, {(20240520, 1): "<u2", (20240801, 7): "<u4"}[magic, version], offset=1024)
        assert count == len(ids) and not any(rest) and path.stat().st_size == 1024 + ids.nbytes
        shards.append(ids.tolist())
    return shards


@cache
def megatron_reader():
    """It wants PyTorch only for a base class and to print."""
    torch = mock.Mock(utils=types.SimpleNamespace(data=types.SimpleNamespace(Dataset=object)))
    with mock.patch.dict(sys.modules, torch=torch):
        from megatron_tokenizer_lite.indexed_dataset import MMapIndexedDataset
    return MMapIndexedDataset


def read_megatron(folder):
    shards = []
    for path in sorted(folder.glob("*.idx")):
        dataset = megatron_reader()(str(path.with_suffix("")))
        assert dataset.doc_idx.tolist() == list(range(len(dataset) + 1))
        shards.append([dataset[nth].tolist() for nth in range(len(dataset))])
    return shards


def read_parquet(folder):
    """Polars has a reader of its own, and does not use PyArrow's."""
    import polars

    return [polars.read_parquet(path)["input_ids"].to_list() for path in sorted(folder.glob("*.parquet"))]


def command(*arguments, before="", wrapper=(), **settings):
    """Runs `tokmill shard` in a process that has first run the code `before`."""
    program = f"import sys\n{before}\nfrom tokmill._cli import main\nsys.exit(main())"
    line = [*wrapper, sys.executable, "-c", program, "shard", *arguments]
    return subprocess.run(
        list(map(str, line)), env=os.environ | settings, capture_output=True, encoding="utf-8", timeout=120
    )
