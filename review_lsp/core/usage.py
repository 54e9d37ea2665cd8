"""What model calls consumed."""

from dataclasses import dataclass

from review_lsp.core.text import counted

CHARS_PER_TOKEN = 4


@dataclass(frozen=True, slots=True)
class Usage:
    """`input_tokens` is all input; the cached and cache-write tokens are parts of it."""

    calls: int = 0
    input_tokens: int = 0
    cached_tokens: int = 0
    cache_write_tokens: int = 0
    output_tokens: int = 0
    cost_usd: float | None = 0.0  # None: no price is known
    seconds: float = 0.0

    @property
    def cost(self) -> str:
        if self.cost_usd is None:
            return "cost unknown"
        return f"${self.cost_usd:.3f}" if 0 < self.cost_usd < 0.1 else f"${self.cost_usd:.2f}"

    def __str__(self) -> str:
        if not self.calls:
            return f"no model calls, {self.seconds:.1f} s"
        tokens = f"{self.input_tokens:,} tokens in ({self.cached_tokens:,} cached), {self.output_tokens:,} out"
        return f"{counted(self.calls, 'call')}, {tokens}, {self.cost}, {self.seconds:.1f} s"

    def __add__(self, other: "Usage") -> "Usage":
        mine, theirs = self.cost_usd, other.cost_usd
        return Usage(
            self.calls + other.calls,
            self.input_tokens + other.input_tokens,
            self.cached_tokens + other.cached_tokens,
            self.cache_write_tokens + other.cache_write_tokens,
            self.output_tokens + other.output_tokens,
            None if mine is None or theirs is None else mine + theirs,
            self.seconds + other.seconds,
        )


@dataclass(frozen=True, slots=True)
class Price:
    """Dollars per million tokens."""

    input: float
    cached: float
    cache_write: float
    output: float

    def of(self, usage: Usage) -> float:
        plain = usage.input_tokens - usage.cached_tokens - usage.cache_write_tokens
        return (
            plain * self.input
            + usage.cached_tokens * self.cached
            + usage.cache_write_tokens * self.cache_write
            + usage.output_tokens * self.output
        ) / 1e6
