"""Stages that multiply their text are refused, and one long run of marks needs no more memory than other text."""

import subprocess
import sys

import pytest
from tokenizers import Tokenizer, models, normalizers
from tokenizers import pre_tokenizers as pre

import tokmill


def saved(folder, **stages):
    tokenizer = Tokenizer(models.BPE({"a": 0, "b": 1, "\u0301": 2, "\u0323": 3}, []))
    for name, stage in stages.items():
        setattr(tokenizer, name, stage)
    tokenizer.save(str(folder / "tokenizer.json"))
    return folder


@pytest.mark.parametrize(
    "stages",
    [
        {"normalizer": normalizers.Sequence([normalizers.Replace("a", "aa")] * 60)},
        {"normalizer": normalizers.Sequence([normalizers.Replace("a", "bb"), normalizers.Replace("b", "aa")] * 30)},
        {"normalizer": normalizers.Sequence([normalizers.ByteLevel()] * 60)},
        {"pre_tokenizer": pre.Sequence([pre.Metaspace(), pre.FixedLength(1)] * 30)},
    ],
)
def test_a_chain_that_multiplies_its_text_is_refused_at_load(stages, tmp_path):
    with pytest.raises(ValueError, match="limit"):
        tokmill.from_file(saved(tmp_path, **stages))


def test_text_that_grows_past_the_limit_is_refused(tmp_path):
    enc = tokmill.from_file(saved(tmp_path, normalizer=normalizers.Replace("a", "b" * 150)))
    assert enc.count("a" + "b" * 1000) == 1150
    with pytest.raises(ValueError, match="100 times as long"):
        enc.count("a" * 1000)


@pytest.mark.posix("linux")
def test_a_run_of_marks_is_sorted_in_little_memory(tmp_path):
    program = f"""
import resource, tokmill
enc, text = tokmill.from_file({str(saved(tmp_path, normalizer=normalizers.NFC()))!r}), "\\u0301\\u0323" * 10**6
enc.count("a")
before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
assert enc.count(text, 10**9) == 2 * 10**6
print(1024 * (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before))
"""
    assert int(subprocess.check_output([sys.executable, "-c", program])) < 10 * 4 * 10**6
