"""The quickest public call of each library for each job."""

import importlib.util
import os
from collections.abc import Callable
from functools import cache
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

Call = Callable[[Any], Any]


class Vocabulary(NamedTuple):
    """`folder`/`name`/ holds a tokenizer.json or a SentencePiece model; `folder`/`name`.tiktoken, OpenAI's ranks."""

    folder: Path
    name: str
    prefers_json: bool = False

    @property
    def is_openai(self) -> bool:
        return self.name.endswith("_base")

    @property
    def json(self) -> str:
        return str(self.folder / self.name / "tokenizer.json")

    @property
    def model(self) -> str | None:
        return None if self.prefers_json else next(map(str, (self.folder / self.name).glob("*.model")), None)

    @property
    def reference(self) -> str:
        return "tiktoken" if self.is_openai else "sentencepiece" if self.model else "tokenizers"


class Calls(NamedTuple):
    to_list: Call
    batch: Call
    decode: Call
    to_array: Call | None = None
    count: Call | None = None
    # The library's own object, for the calls that are not here.
    tokenizer: Any = None


def as_bytes(ids: Any) -> bytes:
    """Any library's IDs of one text, as uint32."""
    return ids if isinstance(ids, bytes) else np.asarray(ids, np.uint32).tobytes()


def rows_of(library: str, batch: Any) -> list[Any]:
    """The IDs of each text, from what the library's `batch` returned."""
    match batch:
        case tuple([ids, lengths]) if library == "tokie":
            offsets = [0, *np.cumsum(lengths).tolist()]
        case tuple([bytes() as data, bytes() as ends]):
            ids = np.frombuffer(data, np.uint32)
            offsets = np.frombuffer(ends, np.uint64).tolist()
        case tuple([ids, offsets]) | {"data": ids, "offsets": offsets}:
            pass
        case list():
            return [getattr(row, "ids", row) for row in batch]
        case _:
            # nanotoken spells it its own way.
            return batch.to_list() if hasattr(batch, "to_list") else batch.tolist()
    return [ids[start:end] for start, end in pairwise(offsets)]


@cache
def _tokenizers_1() -> Any:
    """It has the name of the version that is the reference, so it is installed into the folder TOKENIZERS_1."""
    [extension] = Path(os.environ["TOKENIZERS_1"], "tokenizers").glob("tokenizers*.so")
    spec: Any = importlib.util.spec_from_file_location("one.tokenizers", extension)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def load(library: str, vocabulary: Vocabulary) -> Calls:
    """Raises if the library is not installed, or cannot load this vocabulary."""
    name, json, model = vocabulary.name, vocabulary.json, vocabulary.model
    module: Any = _tokenizers_1() if library == "tokenizers-1" else __import__(library)
    cores = len(os.sched_getaffinity(0))

    def as_array(text: str) -> Any:
        return t.encode_to_numpy(text, disallowed_special=())

    match library:
        case "tokmill":
            t = module.get_encoding(name) if vocabulary.is_openai else module.from_file(model or json)
            calls = Calls(t.encode_ordinary, t.encode_batch_flat, t.decode, as_array, t.count)
        case "tiktoken":
            t = module.get_encoding(name)
            calls = Calls(
                t.encode_ordinary, lambda texts: t.encode_ordinary_batch(texts, num_threads=cores), t.decode, as_array
            )
        case "toktok":
            t = module._encoding(name)
            calls = Calls(
                t.encode_ordinary,
                lambda texts: t.encode_batch_to_numpy(texts, threads=cores),
                t.decode,
                as_array,
                t.count,
            )
        case "sentencepiece":
            t = module.SentencePieceProcessor(model_file=model)
            calls = Calls(t.encode, lambda texts: t.encode(texts, num_threads=cores), t.decode)
        case "tokenizers":
            t = module.Tokenizer.from_file(json)
            calls = Calls(
                lambda text: t.encode_batch_fast([text], False, False)[0].ids,
                lambda texts: t.encode_batch_fast(texts, False, False),
                t.decode,
            )
        case "tokenizers-1":
            t = module.Tokenizer.from_file(json).compile()
            calls = Calls(
                lambda text: t.encode(text, add_special_tokens=False).ids,
                lambda texts: t.encode_batch(texts, add_special_tokens=False),
                t.decode,
            )
        case "fastokens" | "snaptokens":
            t = module.Tokenizer.from_file(json)
            calls = Calls(lambda text: t.encode(text).ids, t.encode_batch_flat, t.decode)
        case "gigatoken":
            if vocabulary.is_openai:
                t = module.Tokenizer.from_tiktoken(vocabulary.folder / f"{name}.tiktoken")
            else:
                t = module.Tokenizer.from_sentencepiece(model) if model else module.Tokenizer(json)
            calls = Calls(
                lambda text: t.encode(text).tolist(),
                t.encode_batch,
                lambda ids: t.decode(ids).decode(errors="replace"),
                t.encode,
            )
        case "splintr":
            t = module.Tokenizer.from_pretrained(name) if vocabulary.is_openai else module.from_json(json)
            calls = Calls(
                t.encode_raw, t.encode_batch_flat, t.decode, t.encode_flat, lambda text: len(t.encode_flat(text)) // 4
            )
        case "tuetoken":
            t = module.Tokenizer(json)
            calls = Calls(t.encode_ordinary, t.encode_ordinary_to_buffer, t.decode, t.encode_to_bytes, t.count_tokens)
        case "tokie":
            t = module.Tokenizer.from_json(json)
            calls = Calls(
                lambda text: t.encode(text, False).ids,
                lambda texts: t.encode_batch_flat(texts, add_special_tokens=False),
                t.decode,
            )
        case "nanotoken":
            t = module.Tokenizer(json)
            calls = Calls(
                lambda text: t.encode(text, add_special_tokens=False).tolist(),
                lambda texts: t.encode_batch(texts, add_special_tokens=False),
                t.decode,
            )
        case _:
            raise ValueError(f"no calls are known for {library}")
    return calls._replace(tokenizer=t)
