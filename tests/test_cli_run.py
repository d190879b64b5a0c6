"""`tokmill run` and `install(transformers=True)`. No client here names tokmill, but to report whether it is in use."""

import json
import os
import signal
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest
import tiktoken
from langchain_text_splitters import TokenTextSplitter

from auto_tokenizers import shared_pair
from command_line import environment, refusal, run, start
from families import prose
from fixtures import DATA

MAPPER = """
import json, os, sys
import datasets
from transformers import AutoTokenizer

def tokenize(rows, tokenizer):
    batch = tokenizer(rows["text"], truncation=True, max_length=50)
    return {**batch, "by": [(str(os.getpid()), type(row).__module__) for row in batch.encodings]}

if __name__ == "__main__":
    tokenizer = AutoTokenizer.from_pretrained(sys.argv[1], tokenizer_type="bert")
    table = datasets.Dataset.from_dict({"text": json.load(sys.stdin)})
    mapped = table.map(tokenize, batched=True, num_proc=2, fn_kwargs={"tokenizer": tokenizer})
    print(json.dumps([str(os.getpid()), mapped.to_dict()]))
"""
SPLITTER = """
import json, sys
from langchain_text_splitters import TokenTextSplitter
chunks = TokenTextSplitter(chunk_size=50, chunk_overlap=5).split_text(json.load(sys.stdin))
print(json.dumps([chunks, sys.modules["tiktoken"].__name__]))
"""


def python(program, *arguments, **options):
    return run("run", "--", sys.executable, "-c", program, *arguments, **options)


def test_datasets_maps_in_two_processes(tmp_path):
    script = tmp_path / "mapper.py"
    script.write_text(MAPPER, encoding="utf-8")
    texts = prose().split("\n\n")[:40]
    settings = {"HF_HUB_OFFLINE": "1", "HF_HOME": str(tmp_path)}
    parent, table = run("run", sys.executable, script, DATA / "bert", stdin=json.dumps(texts), **settings).json
    assert table["input_ids"] == shared_pair("bert")[0](texts, truncation=True, max_length=50)["input_ids"]
    assert all(process != parent and module.startswith("tokmill") for process, module in table["by"])


def test_a_langchain_splitter_in_a_subprocess():
    text = prose()[:3000]
    parent = "import subprocess, sys; subprocess.run([sys.executable, '-c', sys.argv[1]], check=True)"
    expected = TokenTextSplitter(chunk_size=50, chunk_overlap=5).split_text(text)
    assert python(parent, SPLITTER, stdin=json.dumps(text)).json == [expected, "tokmill"]


def test_install_after_transformers_was_imported():
    program = """
import sys, tokmill
from transformers import AutoTokenizer, BertTokenizer
earlier = BertTokenizer()
tokmill.install(transformers=True)
tokmill.install(transformers=True)
for tokenizer in (earlier, BertTokenizer(), AutoTokenizer.from_pretrained(sys.argv[1], tokenizer_type="bert")):
    print(type(tokenizer("a")[0]).__module__.split(".")[0])"""
    printed = subprocess.check_output([sys.executable, "-c", program, DATA / "bert"])
    assert printed.split() == [b"tokenizers", b"tokmill", b"tokmill"]


def test_install_does_not_import_transformers():
    program = """
import sys, tokmill
tokmill.install(transformers=True)
print({"transformers", "tokenizers"} & {*sys.modules})"""
    assert subprocess.check_output([sys.executable, "-c", program]).strip() == b"set()"


def test_nothing_else_is_imported_and_the_path_is_as_it_was():
    program = "import sys; print(sorted({*sys.modules} - {'sitecustomize'}), sys.path)"
    assert python(program).data == subprocess.check_output([sys.executable, "-c", program])


def test_the_programs_own_sitecustomize_runs_once_even_under_two_of_us(tmp_path):
    (tmp_path / "sitecustomize.py").write_text("print('mine')\nMARK = 7", encoding="utf-8")
    path = os.pathsep.join(filter(None, [str(tmp_path), os.environ.get("PYTHONPATH")]))
    program = "import sitecustomize, tiktoken.load; print(sitecustomize.MARK, tiktoken.__spec__.name)"
    inner = [sys.executable, "-m", "tokmill", "run", sys.executable, "-c", program]
    # One line is from each of the three Pythons. Those that are replaced must have flushed theirs.
    assert run("run", *inner, PYTHONPATH=path).out.split() == ["mine"] * 3 + ["7", "tokmill"]


def test_an_environment_with_neither_tiktoken_nor_tokmill(tmp_path):
    venv.create(tmp_path, symlinks=os.name != "nt")
    bare = Path(sysconfig.get_path("scripts", "venv", {"base": tmp_path}), "python")
    program = """
import importlib.util, sys
assert importlib.util.find_spec("tiktoken") and "tokmill" not in sys.modules
from tiktoken_ext import openai_public
import tiktoken
assert openai_public.ENCODING_CONSTRUCTORS["gpt2"] is openai_public.gpt2 and "gpt2" in tiktoken.list_encoding_names()
enc = tiktoken.Encoding(**openai_public.gpt2())
print(enc.encode("hello world" + openai_public.ENDOFTEXT, allowed_special="all"))"""
    expected = tiktoken.get_encoding("gpt2").encode("hello world<|endoftext|>", allowed_special="all")
    assert run("run", bare, "-c", program).json == expected


@pytest.mark.parametrize("status", [0, 1, 37])
def test_arguments_and_the_status_pass_through(status):
    program = f"import json, sys; print(json.dumps(sys.argv[1:])); sys.exit({status})"
    arguments = ["--help", "--", "two words", "", "$HOME"]
    assert python(program, *arguments, status=status).json == arguments


@pytest.mark.posix
def test_signals_reach_the_program():
    program = """
import signal, sys, time
signal.signal(signal.SIGTERM, lambda *_: sys.exit(9))
print(flush=True)
time.sleep(60)"""
    for sent, status in ((signal.SIGTERM, 9), (signal.SIGHUP, -signal.SIGHUP)):
        with start("run", sys.executable, "-c", program, stdout=subprocess.PIPE, env=environment()) as process:
            process.stdout.readline()
            process.send_signal(sent)
        assert process.returncode == status
    run("run", "sh", "-c", "kill -PIPE $$", status=-signal.SIGPIPE)


def test_a_missing_program_is_named():
    assert "name the program" in refusal("run", "--")
    assert "tokmill run -- python absent.py" in run("run", "absent.py", status=127).err
