"""Holds `chat.count`, and litellm's `token_counter` if it is installed, against counts that OpenAI's API reported.

    python benches/chat_accuracy.py requests.jsonl

Each line is the body of a request, with the `prompt_tokens` (Chat Completions) or `input_tokens` (Responses) of its
answer's usage added. Nothing is sent or fetched. A request that holds what only the server can see is left out. The
run fails if a wrong count is called exact.
"""

import argparse
import json
import os
import sys
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from tables import print_head, print_row

import tokmill.chat

Json = dict[str, Any]


def by_tokmill(request: Json) -> int:
    return tokmill.chat.count(**request).total


def by_litellm(request: Json) -> int:
    """A Responses request is first converted, by litellm's own functions."""
    os.environ["LITELLM_LOCAL_MODEL_COST_MAP"] = "True"
    from litellm import token_counter
    from litellm.responses.litellm_completion_transformation.transformation import LiteLLMCompletionResponsesConfig

    messages = request.get("messages")
    tools = request.get("tools")
    if messages is None:
        convert = LiteLLMCompletionResponsesConfig
        messages = convert.transform_responses_api_input_to_messages(request["input"], request)
        tools, _ = convert.transform_responses_api_tools_to_chat_completion_tools(tools)
    return token_counter(request["model"], messages=messages, tools=tools, tool_choice=request.get("tool_choice"))


def print_score(title: str, counter: Callable[[Json], int], cases: list[tuple[Json, int]]) -> None:
    errors = [(counter(request) - reported, reported) for request, reported in cases]
    close = sum(abs(error) <= max(3, 0.03 * reported) for error, reported in errors)
    low = [(-error, -error / reported) for error, reported in errors if error < 0]
    worst = f"{max(tokens for tokens, _ in low)} tokens, {max(share for _, share in low):.1%}" if low else "-"
    print_row(title, *map(str, (len(errors), sum(error == 0 for error, _ in errors), close, len(low))), worst)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("files", nargs="+", type=Path)
    apis: dict[str, list[tuple[Json, int]]] = {"Chat Completions": [], "Responses": []}
    left_out = exact = wrong = 0
    for line in (line for file in parser.parse_args().files for line in file.read_bytes().splitlines() if line.strip()):
        request = json.loads(line)
        reported = request.pop("prompt_tokens" if "messages" in request else "input_tokens")
        try:
            count = tokmill.chat.count(**request)
        except ValueError:
            count = None
        if count is None or count.unseen:
            left_out += 1
            continue
        exact += count.exact
        wrong += count.exact and count.total != reported
        apis["Chat Completions" if "messages" in request else "Responses"].append((request, reported))

    counters = {"tokmill": by_tokmill} | ({"litellm": by_litellm} if find_spec("litellm") else {})
    print_head("", "Requests", "Equal", "Within 3 tokens or 3%", "Too low", "At worst, low by")
    for api, cases in apis.items():
        for name, counter in counters.items() if cases else ():
            print_score(f"{api}, {name}", counter, cases)
    print(f"\n{exact} are called exact, and {wrong} of those are wrong. {left_out} were left out.")
    sys.exit(wrong > 0)


if __name__ == "__main__":
    main()
