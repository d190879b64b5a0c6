"""Times GGUF vocabularies on one core, beside llama.cpp and beside the same vocabulary as a tokenizer.json.

    python benches/gguf_speed.py LIBLLAMA CORPUS MODEL.gguf[=TOKENIZER.json]...

LIBLLAMA is as for gguf_ids.py, and the corpus as for compare.py. With no tokenizer.json, one is saved from the model if
that format can hold it. Each round gives all three the same text, which none has seen, and checks our IDs against
llama.cpp's. Those of a tokenizer.json may differ from both. The figures are medians.
"""

import argparse
import statistics
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from llama import Llama
from tables import print_head, print_row, times
from texts import parts, read_documents, size, spells_special_token

import tokmill

# Even, so that each order has half.
ROUNDS = 8


def speed(encode: Callable[[str], list[int]], documents: list[str]) -> tuple[float, list[list[int]]]:
    """In MB/s."""
    start = time.process_time()
    ids = [encode(text) for text in documents]
    return size(documents) / (time.process_time() - start) / 1e6, ids


def as_json(encoding: tokmill.Encoding) -> tokmill.Encoding | None:
    with tempfile.TemporaryDirectory() as folder, suppress(ValueError):
        encoding.save(folder)
        return tokmill.from_file(folder)
    return None


def race(library: Path, argument: str, documents: list[str]) -> None:
    model, _, json = argument.partition("=")
    ours = tokmill.from_file(model)
    twin = tokmill.from_file(json) if json else as_json(ours)
    llama = Llama(library, Path(model))
    sides = {"gguf": ours.encode_ordinary, "llama": llama.encode} | ({"json": twin.encode_ordinary} if twin else {})
    rounds = []
    differing = 0
    for nth, texts in enumerate(parts(documents, len(documents) // ROUNDS)):
        # Whichever goes second finds the text in the processor's cache.
        results = {name: speed(sides[name], texts) for name in sorted(sides, reverse=nth % 2 == 1)}
        ids = results["gguf"][1]
        if ids != results["llama"][1]:
            raise SystemExit(f"{model}: llama.cpp gives other IDs")
        if twin:
            differing += sum(own != other for own, other in zip(ids, results["json"][1], strict=True))
        rounds.append({name: figure for name, (figure, _) in results.items()})
    llama.close()

    def ratio(name: str) -> float:
        return statistics.median(figures["gguf"] / figures[name] for figures in rounds)

    own, theirs = (statistics.median(figures[name] for figures in rounds) for name in ("gguf", "llama"))
    against_json = (f"{ratio('json'):.2f}×", f"{differing} of {len(documents)}") if twin else ("", "")
    print_row(Path(model).name, own, theirs, times(ratio("llama")), *against_json)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("library", type=Path)
    parser.add_argument("corpus")
    parser.add_argument("models", nargs="+")
    parser.add_argument("--megabytes", type=float, default=8)
    args = parser.parse_args()
    documents = [text for text in read_documents(args.corpus, args.megabytes) if not spells_special_token(text)]
    print_head("Model", "MB/s", "llama.cpp", "Against llama.cpp", "Against the JSON", "Texts on which the JSON differs")
    for argument in args.models:
        race(args.library, argument, documents)


if __name__ == "__main__":
    main()
