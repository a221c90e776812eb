import genai_prices
import pytest
from genai_prices.data_snapshot import get_snapshot

from loregate.protocols.neutral import Usage
from loregate.providers.prices import from_listed


@pytest.mark.parametrize("size", [1, 300])
def test_costs_agree_with_the_price_list_for_every_model_of_the_large_providers(size):
    usage = Usage(input=1000 * size, output=70, cache_read=300 * size, cache_write=20 * size)
    theirs = genai_prices.Usage(
        input_tokens=usage.input,
        output_tokens=usage.output,
        cache_read_tokens=usage.cache_read,
        cache_write_tokens=usage.cache_write,
    )
    providers = [each for each in get_snapshot().providers if each.id in ("openai", "anthropic", "google", "deepseek")]
    listed = [model.prices for each in providers for model in each.models if not isinstance(model.prices, list)]
    priced = [(price, rates) for rates in listed if (price := from_listed(rates))]

    assert len(priced) > 50
    for price, rates in priced:
        assert price.cost(usage) == pytest.approx(float(rates.calc_price(theirs)["total_price"])), rates
