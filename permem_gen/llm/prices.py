"""What tokens cost."""

from dataclasses import dataclass

from permem_gen.llm.backend import Tokens
from permem_gen.llm.settings import Price


@dataclass(frozen=True)
class Tariff:
    """A model's prices. A prompt's tier sets the price of the whole call."""

    tiers: dict[int, Price]
    """By the number of prompt tokens above which each holds."""

    def cost(self, tokens: Tokens) -> float:
        price = self._tier(tokens.input)
        read = price.input if price.cached_input is None else price.cached_input
        written = max(price.input, price.cache_write or 0)
        plain = tokens.input - tokens.cached - tokens.cache_written
        sent = plain * price.input + tokens.cached * read + tokens.cache_written * written
        return (sent + tokens.output * price.output) / 1e6

    def saving(self, tokens: Tokens) -> float:
        """What the prompt cache saved. It is negative while more is written to it than read."""
        return self.cost(Tokens(tokens.input, tokens.output)) - self.cost(tokens)

    def most(self, input_tokens: int, output_tokens: int) -> float:
        """The most that a call of up to this size can cost."""
        sizes = [input_tokens, *(above for above in self.tiers if 0 < above < input_tokens)]
        return max(self.cost(Tokens(size, output_tokens, cache_written=size)) for size in sizes)

    def times(self, factor: float) -> "Tariff":
        return Tariff(
            {above: Price(**{kind: rate and rate * factor for kind, rate in p}) for above, p in self.tiers.items()}
        )

    def _tier(self, input_tokens: int) -> Price:
        return self.tiers[max((above for above in self.tiers if above < input_tokens), default=0)]


FREE = Tariff({0: Price(input=0, output=0)})
