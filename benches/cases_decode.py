"""The cases of calls.py that turn IDs into text."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from bench import Bench, bind
from race import ROUNDS, Call, print_race
from texts import parts


def decode(bench: Bench) -> None:
    """With cl100k_base unless another is named, on IDs that tokmill did not make."""
    libraries = bench.libraries("cl100k_base", "tuetoken gigatoken toktok")
    calls = {library: each.decode for library, each in libraries.items()}
    ids = libraries["tiktoken"].to_list("\n".join(bench.documents(2)))
    for size in (1, 20, 1000):
        print_race(f"A list of {size:,}", parts(ids[: size * 30_000], size), calls, "tiktoken")
    print_race("A tuple of 1,000", parts(tuple(ids), 1000), calls, "tiktoken")

    tokenizers = {library: each.tokenizer for library, each in libraries.items()}
    ways = {
        "tiktoken": lambda t: lambda array: t.decode(array.tolist()),
        "toktok": lambda t: lambda array: t.decode(array.tolist()),
        "tuetoken": lambda t: lambda array: t.decode_array(array.astype(np.uint32, copy=False)),
    }
    calls |= bind(tokenizers, ways)
    for dtype in ("uint32", "int32", "int64"):
        print_race(f"An array of 1,000 {dtype}", parts(np.array(ids, dtype), 1000), calls, "tiktoken")

    ways = {
        "tokmill": lambda t: t.decode_batch,
        "tiktoken": lambda t: lambda rows: list(map(t.decode, rows)),
        "tuetoken": lambda t: partial(t.decode_batch, num_threads=1),
    }
    calls = bind(tokenizers, ways)
    rows = parts(parts(ids, 20), 64)
    print_race("`decode_batch`, 64 lists of 20", rows, calls, "tiktoken")
    from_array = {library: lambda array, call=call: call(array.tolist()) for library, call in calls.items()}
    from_array["tokmill"] = calls["tokmill"]
    print_race("`decode_batch`, an array of 64 × 20 int64", list(map(np.array, rows)), from_array, "tiktoken")

    families = {
        "bert": "tokenizers-1 nanotoken splintr",
        "llama-style": "tokenizers-1 splintr tuetoken",
        "xlmr.json": "tokenizers-1 splintr",
        "mistral-v1": "",
    }
    for name, peers in families.items():
        libraries = bench.libraries(name, peers)
        ids = libraries["tokmill"].to_list("\n".join(bench.documents(1)))
        # Libraries differ in whether they leave out special tokens, such as the unknown one, unless they are told.
        ids = [id for id in ids if not libraries["tokmill"].tokenizer.is_special_token(id)]
        calls = {library: each.decode for library, each in libraries.items()}
        print_race(f"A list of 1,000, {name}", parts(ids, 1000), calls, bench.vocabulary(name).reference)


def streams(bench: Bench) -> None:
    """One ID at a time."""
    from tokenizers.decoders import DecodeStream

    # Each gives the call that takes the next ID after a prompt.
    starts: dict[str, Callable[[Any, list[int]], Call]] = {
        "tokmill": lambda t, prompt: t.stream_decoder(prompt).push,
        "tokenizers": lambda t, prompt: partial(DecodeStream(prompt).step, t),
        "tokenizers-1": lambda t, prompt: t.decode_stream(prompt).step,
    }

    def whole(start: Callable[[Any, list[int]], Call]) -> Call:
        return lambda t: lambda ids: "".join(filter(None, map(start(t, []), ids)))

    def last_step(start: Callable[[Any, list[int]], Call]) -> Call:
        return lambda t: lambda ids: start(t, ids)(ids[-1])

    for name in ("gpt2", "llama-style"):
        tokenizers = bench.tokenizers(name, "tokenizers-1")
        encode = tokenizers["tokmill"].encode_ordinary
        # Each ends with a plain word, after which no library holds anything back.
        replies = [encode(f"{text} and") for text in bench.prompts(3000, 0.5)]
        calls = bind(tokenizers, {library: whole(start) for library, start in starts.items()})
        print_race(f"A reply of 3,000 characters, {name}", replies, calls, "tokenizers")
        prompts = [encode(f"{text} and") for text in bench.some(ROUNDS + 1 + int(24 * bench.scale), 50_000)]
        calls = bind(tokenizers, {library: last_step(start) for library, start in starts.items()})
        print_race(f"The first step after a prompt of 50,000, {name}", prompts, calls, "tokenizers")
