"""The case of calls.py that starts from messages."""

from functools import partial

from bench import Bench
from race import ROUNDS, print_race
from texts import parts

import tokmill.chat

Messages = list[dict[str, str]]


def chat(bench: Bench) -> None:
    """`chat.encode` with SmolLM2, whose peers render by transformers and have no guard; `chat.count` for gpt-4o."""
    from transformers import AutoTokenizer

    folder = bench.folder / "smollm2"
    template = AutoTokenizer.from_pretrained(folder).apply_chat_template
    render = partial(template, add_generation_prompt=True, tokenize=False)
    peers = bench.encoders("smollm2", "fastokens tokenizers-1")
    encoders = {name: lambda messages, encode=encode: encode(render(messages)) for name, encode in peers.items()}
    encoders["tokmill"] = partial(tokmill.chat.encode, encoding=tokmill.from_file(folder))

    encode = bench.encoders("o200k_base", "")["tiktoken"]

    def by_published_rule(messages: Messages) -> int:
        return 3 + sum(3 + len(encode(message["role"])) + len(encode(message["content"])) for message in messages)

    counters = {"tokmill": lambda messages: tokmill.chat.count(messages, "gpt-4o").total, "tiktoken": by_published_rule}

    def requests(turns: int, length: int, count: int) -> list[Messages]:
        texts = bench.some(turns * (ROUNDS + 1 + int(count * bench.scale)), length)
        roles = ("user", "assistant")
        return [
            [{"role": roles[nth % 2], "content": text} for nth, text in enumerate(each)] for each in parts(texts, turns)
        ]

    for turns, length, count in ((1, 100, 1200), (21, 200, 180), (41, 2500, 12)):
        given = requests(turns, length, count)
        print_race(f"`chat.encode`, {turns} × {length:,}", given, encoders, "tokenizers")
        print_race(f"`chat.count`, {turns} × {length:,}", given, counters, "tiktoken")
