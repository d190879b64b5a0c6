"""What a request costs, by the prices that genai-prices bundles or by the user's own."""

import operator
import re
from collections.abc import Mapping
from contextlib import suppress
from decimal import Context, Decimal, InvalidOperation, localcontext

from ..model import encoding_name_for_model

Price = Decimal | int | float | str

KINDS = ("input", "output", "cache_read", "cache_write")


class UnknownModelError(LookupError, ValueError):
    """genai-prices raises the first, and the rest of tokmill the second."""


def cost(
    model: str,
    *,
    input_tokens: int,
    output_tokens: int = 0,
    cache_read_tokens: int = 0,
    cache_write_tokens: int = 0,
    provider: str | None = None,
    prices: Mapping[str, Price] | Mapping[str, Mapping[str, Price]] | None = None,
) -> Decimal:
    """The price of one request, in US dollars. `input_tokens` includes both cache counts.

    `prices` replaces the bundled ones. It holds the price of a million tokens of "input", "output", "cache_read" and
    "cache_write", or such a mapping for each model's name. Cached tokens with no price of their own cost as input.

    >>> cost("mine", input_tokens=2000, output_tokens=100, prices={"input": "2.50", "output": 10})
    Decimal('0.006')
    """
    given = zip(KINDS, (input_tokens, output_tokens, cache_read_tokens, cache_write_tokens), strict=True)
    tokens = {kind: _count(kind, count) for kind, count in given}
    cached = tokens["cache_read"] + tokens["cache_write"]
    if cached > tokens["input"]:
        raise ValueError(
            f"input_tokens includes the cached tokens, so it must be at least {cached}, not {input_tokens}"
        )
    if not isinstance(model, str):
        raise TypeError(f"model must be a name, not {type(model).__name__}")
    if not isinstance(provider, str | None):
        raise TypeError(f"provider must be a name, not {type(provider).__name__}")
    # The caller's context may round to a few digits.
    with localcontext(Context(prec=50)):
        return _bundled(model, provider, tokens) if prices is None else _own(model, prices, tokens)


def _count(kind: str, count: int) -> int:
    if isinstance(count, bool) or not hasattr(count, "__index__"):
        raise TypeError(f"{kind}_tokens must be an int, not {type(count).__name__}")
    if count < 0:
        raise ValueError(f"{kind}_tokens must not be negative")
    return operator.index(count)


def _own(model: str, prices: object, tokens: dict[str, int]) -> Decimal:
    if not isinstance(prices, Mapping):
        raise TypeError(f'prices must be a mapping such as {{"input": 2.5, "output": 10}}, not {type(prices).__name__}')
    if any(isinstance(entry, Mapping) for entry in prices.values()):
        name = model if model in prices else model.partition("/")[2]
        if name not in prices:
            raise UnknownModelError(f"prices has no entry for {model!r}")
        return _own(model, prices[name], tokens)
    # genai-prices calls them input_mtok and so on.
    rates = {str(kind).removesuffix("_mtok"): _rate(kind, price) for kind, price in prices.items()}
    if len(rates) < len(prices):
        raise ValueError('prices gives one price under two names, such as "input" and "input_mtok"')
    if unknown := sorted(rates.keys() - KINDS):
        raise ValueError(f"prices has {unknown[0]!r}, which is not one of {', '.join(KINDS)}")
    uncached = tokens["input"] - sum(tokens[kind] for kind in KINDS[2:] if kind in rates)
    billed = tokens | {"input": uncached}
    for kind in ("input", "output"):
        if billed[kind] and kind not in rates:
            raise ValueError(f"prices has no price for {kind!r}")
    return sum((rate * billed[kind] for kind, rate in rates.items()), Decimal(0)) / 1_000_000


def _rate(kind: str, price: object) -> Decimal:
    # Through `str`, the float 0.1 is one tenth.
    with suppress(InvalidOperation):
        if (rate := Decimal(str(price))).is_finite() and rate >= 0:
            return rate
    raise ValueError(f"the price of {kind!r} must be a number that is not negative, not {price!r}")


def _bundled(model: str, provider: str | None, tokens: dict[str, int]) -> Decimal:
    try:
        import genai_prices
    except ImportError as error:
        raise ImportError('cost needs prices=, or genai-prices: pip install "tokmill[cost]"') from error
    usage = genai_prices.Usage(
        **{f"{kind}_tokens": count for kind, count in tokens.items() if count or kind == "input"}
    )
    for name, seller in _readings(model, provider):
        try:
            found = genai_prices.calc_price(usage, name, provider_id=seller)
        except LookupError:
            continue
        # A free model has no price at all; one that is sold by the hour or the page has none for tokens.
        units = [unit for unit, price in vars(found.model_price).items() if price is not None]
        if units and not any(unit.endswith("_mtok") for unit in units):
            raise ValueError(f"{model} is not priced by the token, but at {found.model_price}")
        return found.total_price
    where = f" from {provider!r}" if provider else ""
    raise UnknownModelError(f"genai-prices has no price for {model!r}{where}: name its provider=, or pass prices=")


def _readings(model: str, provider: str | None) -> list[tuple[str, str | None]]:
    """Each name and provider that `model` could stand for. The start of "openai/gpt-4o" may be part of either."""
    readings: list[tuple[str, str | None]] = []
    if prefixed := re.fullmatch(r"(?!ft:)([\w-]+)[/:](.+)", model):
        readings.append((prefixed[2], provider or prefixed[1]))
    if provider or not prefixed:
        readings.insert(0, (model, provider))
    # genai-prices cannot tell whose OpenAI's embedding models are.
    with suppress(KeyError):
        if not provider and encoding_name_for_model(model):
            readings.append((model, "openai"))
    return readings
