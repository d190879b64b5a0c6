"""A real Ray cluster of two nodes, on loopback. The head has no cores, so all work is done on the other node."""

import gzip
import os
import shutil
import tempfile
from pathlib import Path
from unittest import mock

import pytest

import corpora
import manual
import tokmill
from corpora import contents, documents, jsonl, write
from fixtures import DATA
from tokmill._shard.job import Job

# Ray's clusters of several nodes are not for Windows.
pytestmark = pytest.mark.posix

SETTINGS = {"encoding": "cl100k_base", "shard_tokens": 150_000, "skip_bad": True}
ENVIRONMENT = {
    "RAY_USAGE_STATS_ENABLED": "0",
    # Ray then uses 127.0.0.1, and does not look for its own address by a route to a public one.
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    "RAY_DATA_USAGE_DISABLED": "1",
    "AWS_EC2_METADATA_DISABLED": "true",
    "RAY_enable_metrics_collection": "0",
}
# With a TPU, Ray would ask the cloud's metadata service about it.
NODE = {"node_ip_address": "127.0.0.1", "resources": {"TPU": 0}, "include_log_monitor": False}
QUICK_TO_NOTICE_DEATH = {
    "health_check_initial_delay_ms": 0,
    "health_check_period_ms": 500,
    "health_check_failure_threshold": 4,
}


class Cluster:
    def __init__(self, nodes, site):
        self.nodes = nodes
        self.site = site
        self.address = nodes.address
        self.add_worker()

    def add_worker(self):
        """It has no vocabulary, and cannot download one."""
        empty = {"TIKTOKEN_CACHE_DIR": "", "TOKMILL_CACHE_DIR": "", "TOKMILL_VOCAB_DIR": ""}
        # The worker must find the tokmill that is under test, if that is not the installed one.
        path = os.pathsep.join(filter(None, [self.site, os.environ.get("PYTHONPATH")]))
        with mock.patch.dict(os.environ, empty, PYTHONPATH=path):
            self.worker = self.nodes.add_node(num_cpus=1, **NODE)

    def replace_worker(self):
        self.nodes.remove_node(self.worker, allow_graceful=False)
        self.add_worker()


NO_DOWNLOADS = """
import sys
def refuse(event, arguments):
    if event == "urllib.Request":
        raise RuntimeError(f"a worker asked for {arguments[0]}")
sys.addaudithook(refuse)
"""


@pytest.fixture(scope="module")
def cluster():
    # Paths of sockets must be short.
    with tempfile.TemporaryDirectory() as folder, mock.patch.dict(os.environ, ENVIRONMENT, RAY_TMPDIR=folder):
        import ray.cluster_utils

        assert not ray._private.ray_constants.ENABLE_RAY_CLUSTER, "Ray was imported before these settings were made"
        site = write(Path(folder) / "site/sitecustomize.py", NO_DOWNLOADS).parent
        nodes = ray.cluster_utils.Cluster(enable_token_auth=False)
        try:
            # Even with no dashboard and no usage reports, this server asks cloud metadata addresses where it is.
            with mock.patch(
                "ray._private.node.Node.start_api_server", lambda node, **_: setattr(node, "_webui_url", "")
            ):
                head = {"include_dashboard": False, "no_monitor": True, "_system_config": QUICK_TO_NOTICE_DEATH}
                nodes.add_node(num_cpus=0, **head, **NODE)
            yield Cluster(nodes, str(site))
        finally:
            ray.shutdown()
            nodes.shutdown()


@pytest.fixture
def connected(cluster):
    """Each new connection starts new workers, which takes seconds."""
    import ray

    if not ray.is_initialized():
        ray.init(cluster.address, logging_level="error")
    return cluster


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    """With files that are split among tasks."""
    folder = corpora.mixed_corpus(tmp_path_factory.mktemp("corpus"))
    write(folder / "g.jsonl", b"\xef\xbb\xbf" + (jsonl(documents()) + b"oops\n") * 8)
    texts = [f"{nth} {text}" for nth, text in enumerate(documents() * 5)]
    corpora.write_parquet(folder / "h.parquet", texts, row_group_size=2000)
    return folder


def local(corpus, out, **settings):
    tokmill.shard(corpus, out=out, **SETTINGS | settings)
    return contents(out)


def test_the_command_connects_and_writes_the_bytes_of_a_local_run(cluster, corpus, tmp_path):
    options = f"-t cl100k_base --shard-tokens 150000 --skip-bad --format llmc --ray {cluster.address}"
    done = corpora.command(corpus, "--out", tmp_path / "ray", *options.split())
    assert done.returncode == 0, done.stderr
    assert contents(tmp_path / "ray") == local(corpus, tmp_path / "local", format="llmc")


def test_killing_the_worker_changes_no_byte(connected, corpus, tmp_path):
    import ray

    out, first = tmp_path / "ray", connected.worker

    def kill_after_a_shard(_):
        if connected.worker is first and (out / "shard-000000.idx").exists():
            connected.replace_worker()

    job = Job(corpus, out, "cl100k_base", "megatron", "text", "auto", 150_000, True, None)
    job.run(None, connected.address, kill_after_a_shard)
    assert sorted(node["Alive"] for node in ray.nodes()) == [False, True, True]
    assert contents(out) == local(corpus, tmp_path / "local")


def test_a_cluster_names_a_bad_row_and_resumes_a_local_run(connected, corpus, tmp_path):
    settings, line = SETTINGS | {"format": "parquet"}, len(documents()) * 4 + 1
    inputs = [corpus / "h.parquet", write(tmp_path / "a.jsonl", jsonl(documents()) * 4 + b"oops\n" + jsonl("a"))]
    for ray in (None, connected.address):
        with pytest.raises(ValueError, match=f"a.jsonl, line {line}: "):
            tokmill.shard(inputs, out=tmp_path / "ray", ray=ray, **settings | {"skip_bad": False})
    tokmill.shard(inputs, out=tmp_path / "ray", ray=connected.address, **settings)
    assert contents(tmp_path / "ray") == local(inputs, tmp_path / "local", format="parquet")


def test_a_cluster_resumes_after_an_input_that_no_shard_holds_is_mended(connected, tmp_path):
    settings = SETTINGS | {"shard_tokens": 500_000}
    first = write(tmp_path / "a.jsonl", jsonl(documents()) * 6)
    whole = gzip.compress(jsonl(["", "hello"]))
    inputs = [first, write(tmp_path / "b.jsonl.gz", whole[:20])]
    out = tmp_path / "ray"
    with pytest.raises(ValueError, match=r"b\.jsonl\.gz is damaged"):
        tokmill.shard(inputs, out=out, ray=connected.address, **settings)
    kept = corpora.inodes(out)
    write(inputs[1], whole)
    with pytest.raises(ValueError, match=r"has replaced .*a\.jsonl"):
        tokmill.shard(inputs[1], out=out, ray=connected.address, **settings)
    tokmill.shard(inputs, out=out, ray=connected.address, verify=True, **settings)
    assert contents(out) == local(inputs, tmp_path / "local", **settings)
    assert kept and kept.items() <= corpora.inodes(out).items()


def test_a_workers_error_is_that_of_a_local_run(connected, tmp_path):
    corpus = write(tmp_path / "a.jsonl.gz", b"\x1f\x8b\x08")
    with pytest.raises(ValueError, match=r"^\S*a\.jsonl\.gz is damaged"):
        tokmill.shard(corpus, out=tmp_path / "out", ray=connected.address, **SETTINGS)


def test_the_recipe_for_ray_data_works(connected, tmp_path):
    import pyarrow.parquet as pq

    shutil.copy(DATA / "gpt2/tokenizer.json", tmp_path)
    corpora.write_parquet(tmp_path / "corpus.parquet", ["hello world", None])
    [recipe] = (example.code for example in manual.examples("docs/corpora.md", "python") if example.section == "Ray")
    for name in ("tokenizer.json", "corpus.parquet", "tokenized"):
        recipe = recipe.replace(f'"{name}"', repr(str(tmp_path / name)))
    exec(recipe, {"tokmill": tokmill})
    assert pq.read_table(tmp_path / "tokenized")["input_ids"].to_pylist() == [[31373, 995], None]
