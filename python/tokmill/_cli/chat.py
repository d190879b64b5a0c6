"""Count the input tokens of a chat request that is saved as JSON, part by part, and price them."""

import argparse
import json
from decimal import Decimal
from typing import Any

from .. import chat
from .._cost import cost
from . import options
from .inputs import input_label, open_input
from .output import check_limit, describe, dollars, note, print_json, print_table


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_input(parser)
    parser.add_argument("--model", metavar="NAME", help="in place of the one that the request names")
    parser.add_argument("-t", "--tokenizer", metavar="NAME", help="an open model's tokenizer, with its chat template")
    options.add_json(parser)
    options.add_max(parser)


def _parse(text: str, name: str) -> dict[str, Any]:
    try:
        request = json.loads(text)
    except json.JSONDecodeError as error:
        more = ": give one request at a time" if error.msg == "Extra data" else ""
        raise ValueError(f"{name}, line {error.lineno}, column {error.colno}: not JSON ({error.msg}){more}") from error
    except RecursionError as error:
        raise ValueError(f"{name} is nested too deeply") from error
    if isinstance(request, list):
        request = {"input" if any(map(_is_item, request)) else "messages": request}
    if not isinstance(request, dict) or not request.keys() & {"messages", "input", "previous_response_id", "prompt"}:
        raise ValueError(f'{name}: expected a list of messages, or an object with "messages" or "input"')
    if ours := request.keys() & {"client", "encoding"}:
        raise ValueError(f"{name}: {min(ours)!r} is not a part of a request")
    return request


def _is_item(value: Any) -> bool:
    """Whether only the Responses API would take it."""
    match value:
        case {"role": _, "content": [{"type": str(kind)}, *_]}:
            return kind in ("input_text", "input_image", "input_file", "output_text")
        case {"role": _}:
            return False
    return isinstance(value, dict) and "type" in value


def _price(model: object, tokens: int) -> Decimal | None:
    """A count is worth having without one."""
    try:
        return cost(model, input_tokens=tokens) if isinstance(model, str) else None
    except LookupError:
        note(f"no price is known for {model}")
    except ImportError:
        note('for the price too: pip install "tokmill[cost]"')
    return None


def run(args: argparse.Namespace) -> int:
    name = input_label(args)
    with open_input(args) as blocks:
        request = _parse("".join(blocks), name)
    model = args.model or request.get("model") or args.tokenizer
    if model is None:
        raise ValueError(f"{name} names no model: give --model, or -t for an open model's tokenizer")
    request["model"] = model
    encoding = options.load_tokenizer(args.tokenizer) if args.tokenizer else None
    try:
        count = chat.count(**request, encoding=encoding)
    except (TypeError, ValueError) as error:
        where = "\nThe command line sends nothing: call tokmill.chat.count for that." if "client=" in str(error) else ""
        raise ValueError(f"{name}: {describe(error)}{where}") from error
    if count.unseen:
        note(f"only the server can see {' and '.join(count.unseen)}, so the estimate can be far off")
    price = _price(model, count.total)
    if args.json:
        report = {"model": model, "total": count.total, "exact": count.exact, "parts": count.parts}
        if count.unseen:
            report["unseen"] = count.unseen
        print_json(report | {"cost_usd": None if price is None else float(price)})
    else:
        rows = [(part.replace("_", " "), f"{tokens:,}") for part, tokens in count.parts.items()]
        rows.append(("total" if count.exact else "total (an estimate)", f"{count.total:,}"))
        if price is not None:
            rows.append(("cost", dollars(price)))
        print_table(("part", "tokens"), rows, left=("part",))
    return check_limit(count.total, args.max)
