"""What a round costs, at rates from the configuration or genai-prices, whose own sums are too slow for each round."""

from collections.abc import Mapping
from contextlib import suppress
from functools import lru_cache
from typing import Any

import genai_prices
from msgspec import Struct

from loregate.config import ModelConfig
from loregate.protocols.neutral import Usage
from loregate.providers.catalog import Catalog, Target
from loregate.stamps import HOUR, now


class Rates(Struct, frozen=True):
    """USD for a million tokens, in rounds whose input is more than `above` tokens."""

    above: int
    input: float
    output: float
    cache_read: float
    cache_write: float
    cache_write_1h: float
    request: float = 0  # USD for the round itself


class Price(Struct, frozen=True):
    tiers: tuple[Rates, ...]  # the highest first

    def cost(self, usage: Usage) -> float:
        for rates in self.tiers:
            if usage.input > rates.above:
                break
        return rates.request + 1e-6 * (
            max(usage.input - usage.cache_read - usage.cache_write, 0) * rates.input
            + usage.cache_read * rates.cache_read
            + (usage.cache_write - usage.cache_write_1h) * rates.cache_write
            + usage.cache_write_1h * rates.cache_write_1h
            + usage.output * rates.output
        )


class Prices:
    def __init__(self, catalog: Catalog, aliases: Mapping[str, ModelConfig]) -> None:
        self._priced = {
            alias: (catalog.aliases[alias], Price((Rates(-1, given, model.output_price or 0, given, given, given),)))
            for alias, model in aliases.items()
            if (given := model.input_price) is not None
        }
        self._find_lately = lru_cache(maxsize=1024)(self._find)

    def of(self, requested: str, target: Target) -> Price | None:
        return self._find_lately(requested, target, now() // HOUR)  # some prices depend on the date or the hour

    def _find(self, requested: str, target: Target, _hour: int) -> Price | None:
        provider = target.provider
        if listed := _listed(target.model, **provider.kind.price_list):
            return listed
        # At an address that it does not know, genai-prices is guessing from names, so a configured price is better.
        # That is the price of an alias's first target; for a fallback, the guess is nearer.
        guessed = _listed(target.model, provider_id=provider.name) or _listed(target.model)
        priced = [self._priced[alias] for alias in sorted(self._priced, key=lambda alias: alias != requested)]
        own = next((price for targets, price in priced if target == targets[0]), None)
        return own or guessed or next((price for targets, price in priced if target in targets), None)


def _listed(model: str, **provider: Any) -> Price | None:
    with suppress(LookupError):
        return from_listed(genai_prices.calc_price(genai_prices.Usage(), model, **provider).model_price)
    return None


def from_listed(listed: Any) -> Price | None:
    fields = {name: value for name, value in vars(listed).items() if value is not None}
    if not fields.keys() & {"input_mtok", "output_mtok"}:
        return None
    starts = {tier.start for value in fields.values() for tier in getattr(value, "tiers", ())}

    def rate(name: str, above: int, default: float) -> float:
        value = fields.get(name, default)
        reached = [tier.price for tier in getattr(value, "tiers", ()) if tier.start <= above]
        return float(reached[-1] if reached else getattr(value, "base", value))

    def rates(above: int) -> Rates:
        plain = rate("input_mtok", above, 0)
        written = rate("cache_write_mtok", above, plain)
        return Rates(
            above,
            input=plain,
            output=rate("output_mtok", above, 0),
            cache_read=rate("cache_read_mtok", above, plain),
            cache_write=written,
            cache_write_1h=rate("cache_write_1h_mtok", above, written),
            request=rate("requests_kcount", above, 0) / 1000,
        )

    return Price(tuple(rates(above) for above in sorted({-1, *starts}, reverse=True)))
