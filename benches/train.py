"""Time, peak memory and held-out compression of tokmill's trainers and their peers.

    python benches/train.py corpus/*.jsonl
    python benches/train.py notes.jsonl --jobs unigram --vocab-size 16000

A corpus has one {"text": ...} on each line. Every tenth text is held out. Each trainer runs in a fresh process, on all
cores; one that is not installed is left out. Peak memory is the whole process's, with the list of texts. Figures
are medians. Each vocabulary of tokmill's is saved, and must give the reference's IDs on the held-out text.
"""

import argparse
import importlib.util
import io
import json
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median
from typing import Any

from tables import print_head, print_row, times

O200K = (
    r"[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]*[\p{Ll}\p{Lm}\p{Lo}\p{M}]+(?i:'s|'t|'re|'ve|'m|'ll|'d)?"
    r"|[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]+[\p{Ll}\p{Lm}\p{Lo}\p{M}]*(?i:'s|'t|'re|'ve|'m|'ll|'d)?"
    r"|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n/]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
# Each job's options for tokmill, and its peer. gigabpe reads only files, and of the patterns has only GPT-2's.
JOBS: dict[str, tuple[dict[str, Any], str | None]] = {
    "bpe": ({}, "tokenizers"),
    "bpe-file": ({"pattern": "gpt2"}, "gigabpe"),
    "wordpiece": ({"model": "wordpiece"}, "tokenizers"),
    "wordpiece-likelihood": ({"model": "wordpiece", "score": "likelihood"}, None),
    "unigram": ({"model": "unigram", "byte_fallback": True}, "sentencepiece"),
}

Count = Callable[[list[str]], int]


def with_tokmill(job: str, source: Any, size: int) -> Count:
    import tokmill

    given = {"files": [source]} if job == "bpe-file" else {"texts": source}
    encoding = tokmill.train(**given, vocab_size=size, **JOBS[job][0])
    return lambda texts: count_checked(encoding, size, texts)


def count_checked(encoding: Any, size: int, texts: list[str]) -> int:
    from tokenizers import Tokenizer

    with tempfile.TemporaryDirectory() as folder:
        encoding.save(folder)
        reference = Tokenizer.from_file(f"{folder}/tokenizer.json")
    expected = [row.ids for row in reference.encode_batch_fast(texts, add_special_tokens=False)]
    if encoding.n_vocab != size or encoding.encode_batch(texts, allowed_special="all") != expected:
        sys.exit(f"the vocabulary has {encoding.n_vocab} tokens of {size}, or tokenizers gives other IDs with it")
    return sum(map(len, expected))


def count_with_tokenizers(tokenizer: Any, texts: list[str]) -> int:
    return sum(map(len, tokenizer.encode_batch_fast(texts, add_special_tokens=False)))


def with_tokenizers(job: str, source: Any, size: int) -> Count:
    from tokenizers import Regex, Tokenizer, models, normalizers, trainers
    from tokenizers import pre_tokenizers as splits

    if job == "bpe":
        tokenizer = Tokenizer(models.BPE())
        as_bytes = splits.ByteLevel(add_prefix_space=False, use_regex=False)
        tokenizer.pre_tokenizer = splits.Sequence([splits.Split(Regex(O200K), "isolated"), as_bytes])
        trainer = trainers.BpeTrainer(vocab_size=size, initial_alphabet=as_bytes.alphabet(), show_progress=False)
    else:
        tokenizer = Tokenizer(models.WordPiece(unk_token="[UNK]"))
        tokenizer.normalizer = normalizers.BertNormalizer(lowercase=False)
        tokenizer.pre_tokenizer = splits.BertPreTokenizer()
        trainer = trainers.WordPieceTrainer(vocab_size=size, special_tokens=["[UNK]"], show_progress=False)
    tokenizer.train_from_iterator(source, trainer)
    return lambda texts: count_with_tokenizers(tokenizer, texts)


def with_gigabpe(job: str, source: Any, size: int) -> Count:
    import gigabpe

    saved = f"{source}.json"
    gigabpe.train_tokenizer([source], vocab_size=size, output=saved, pretokenizer="bytelevel")
    return lambda texts: count_with_tokenizers(importlib.import_module("tokenizers").Tokenizer.from_file(saved), texts)


def with_sentencepiece(job: str, source: Any, size: int) -> Count:
    import os

    import sentencepiece

    model = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(source),
        model_writer=model,
        vocab_size=size,
        byte_fallback=True,
        normalization_rule_name="identity",
        remove_extra_whitespaces=False,
        allow_whitespace_only_pieces=True,
        max_sentence_length=1 << 30,
        num_threads=os.cpu_count(),
        minloglevel=2,
    )
    return lambda texts: sum(map(len, sentencepiece.SentencePieceProcessor(model_proto=model.getvalue()).encode(texts)))


TRAINERS = {
    "tokmill": with_tokmill,
    "tokenizers": with_tokenizers,
    "gigabpe": with_gigabpe,
    "sentencepiece": with_sentencepiece,
}


def read_texts(path: Path) -> list[str]:
    with path.open(encoding="utf-8") as file:
        return [json.loads(line) for line in file]


def measure(trainer: str, job: str, folder: str, size: str) -> None:
    """Runs in a process of its own."""
    importlib.import_module(trainer)
    source = str(Path(folder, "train.txt")) if job == "bpe-file" else read_texts(Path(folder, "train.jsonl"))
    start = time.perf_counter()
    count = TRAINERS[trainer](job, source, int(size))
    seconds = time.perf_counter() - start
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    held_out = read_texts(Path(folder, "held-out.jsonl"))
    print(json.dumps([seconds, peak / 1e6, sum(len(text.encode()) for text in held_out) / count(held_out)]))


def split_corpus(corpus: Path, folder: Path) -> None:
    """A line at a time, because a child's peak memory starts from its parent's."""
    with (
        corpus.open(encoding="utf-8-sig") as lines,
        (folder / "train.jsonl").open("w") as train,
        (folder / "held-out.jsonl").open("w") as held_out,
        (folder / "train.txt").open("w", encoding="utf-8", newline="") as plain,
    ):
        for nth, text in enumerate(json.loads(line)["text"] for line in lines if line.strip()):
            print(json.dumps(text), file=train if nth % 10 else held_out)
            plain.write(text + "\n" if nth % 10 else "")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("corpora", nargs="+", type=Path)
    parser.add_argument("--jobs", nargs="+", choices=JOBS, default=list(JOBS))
    parser.add_argument("--trainers", nargs="+", choices=TRAINERS, default=list(TRAINERS))
    parser.add_argument("--vocab-size", type=int, default=32_000)
    parser.add_argument("--repeat", type=int, default=1, help="runs of each trainer, of which the median counts")
    args = parser.parse_args()
    installed = [name for name in args.trainers if importlib.util.find_spec(name)]
    print_head("Text", "Job", "Trainer", "ms", "Peak, MB", "Tokens for each kB held out", "tokmill's ratio")
    for corpus in args.corpora:
        with tempfile.TemporaryDirectory() as folder:
            split_corpus(corpus, Path(folder))
            for job in args.jobs:
                ours = None
                for trainer in filter(installed.__contains__, ("tokmill", JOBS[job][1])):
                    command = [sys.executable, __file__, "--measure", str(trainer), job, folder, str(args.vocab_size)]
                    runs = [json.loads(subprocess.check_output(command)) for _ in range(args.repeat)]
                    seconds, peak, token_bytes = map(median, zip(*runs, strict=True))
                    ours = seconds if trainer == "tokmill" else ours
                    ratio = times(seconds / ours) if ours else ""
                    print_row(corpus.stem, job, trainer, seconds * 1e3, peak, 1000 / token_bytes, ratio)


if __name__ == "__main__":
    if sys.argv[1:2] == ["--measure"]:
        measure(*sys.argv[2:])
    else:
        main()
