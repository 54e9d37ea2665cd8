import argparse
import asyncio
import contextlib
import os
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from benchmarks import quality
from benchmarks.cases import BenchmarkError, exit_with
from benchmarks.quality import report
from benchmarks.quality.judge import Verdict, judge
from benchmarks.quality.relay.server import Relay
from benchmarks.quality.reviews import Review, review
from benchmarks.quality.scoring import Pair, pairs_to_judge
from benchmarks.quality.sets import FIX, PULL, Case, load_cases
from review_lsp.config import Configuration, Layer
from review_lsp.core.errors import ReviewError
from review_lsp.core.events import nobody
from review_lsp.providers.protocol import Connection
from review_lsp.service.choice import choose_provider
from tests.support.environment import clean_environment

DEPTHS = ["fast", "standard", "deep"]
_KINDS = {None: {PULL, FIX}, "pulls": {PULL}, "fixes": {FIX}}
_RELAY_MODEL = "anthropic:claude-sonnet-5-5"  # only for its prices and its context size
_REVIEWS, _VERDICTS = TypeAdapter(list[Review]), TypeAdapter(list[Verdict])


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser("python -m benchmarks.quality", description=quality.__doc__)
    add = parser.add_argument
    add("--repositories", type=Path, required=True, metavar="DIR", help="clones named OWNER+NAME; fetched if absent")
    add("--results", type=Path, required=True, metavar="DIR", help="for findings, labels, matches and logs")
    add("--split", choices=["tune", "held-out", "all"], default="held-out", help="`all` has all of AACR-Bench")
    add("--only", choices=["pulls", "fixes"], help="run one set")
    add("--cases", nargs="+", default=[], metavar="CASE", help="in place of a split, as in gofr-1355 or rack-3e382ab")
    add("--depth", nargs="+", choices=DEPTHS, default=DEPTHS, help="(default: each)")
    add("--provider", choices=["claude", "codex", "api"], help="(default: your review-lsp settings)")
    add("--model", metavar="NAME")
    add("--judge-model", metavar="NAME", help="of the same provider (default: the review model)")
    add("--jobs", type=int, metavar="N", help="reviews at once (default: 2, or all with --relay)")
    add("--relay", type=Path, metavar="DIR", help="have the model's part answered through files in this folder")
    add("--rescore", action="store_true", help="judge and score the reviews saved under --results")
    given = parser.parse_args()
    if given.jobs is not None and given.jobs < 1:
        parser.error("--jobs must be 1 or more")
    if given.relay and (given.provider or given.model or given.judge_model):
        parser.error("--relay takes the place of --provider, --model and --judge-model")
    if given.relay and given.results.resolve().is_relative_to(given.relay.resolve()):
        parser.error("--results holds the labels, so it must be outside --relay")
    return given


class Bench:
    def __init__(self, given: argparse.Namespace, relay: Relay | None) -> None:
        self._given, self._relay = given, relay
        self._slots = asyncio.Semaphore(given.jobs or (10_000 if relay else 2))
        chosen = ("api", _RELAY_MODEL) if relay else (given.provider, given.model)
        self._flags = Layer("flags", dict(zip(("provider", "model"), chosen, strict=True)))

    async def run(self, cases: list[Case]) -> tuple[list[Review], list[Verdict]]:
        connection, saved = await self._connection(), self._given.results / "reviews.json"
        if self._given.rescore:
            try:
                reviews = _REVIEWS.validate_json(saved.read_bytes())
            except ValidationError:
                raise BenchmarkError(f"{saved} holds no reviews. Run without --rescore.") from None
        else:
            depths = dict.fromkeys(self._given.depth)
            reviews = await asyncio.gather(*(self._review(case, depth) for depth in depths for case in cases))
            saved.write_bytes(_REVIEWS.dump_json(reviews, indent=1))
        pairs: dict[str, list[Pair]] = defaultdict(list)
        for each in reviews:
            pairs[each.case if each.kind == PULL else "fixes"] += pairs_to_judge(each)
        connection = replace(connection, model=self._given.judge_model or connection.model)
        judged = await asyncio.gather(*(self._judge(name, each, connection) for name, each in pairs.items()))
        return reviews, [verdict for verdicts in judged for verdict in verdicts]

    async def _connection(self) -> Connection:
        with self._layers("") as layers:
            choice = await choose_provider(Configuration.load(*layers).settings(), nobody)
        if choice.connection is None:
            raise BenchmarkError("No model is set up. Run `review-lsp doctor`, or use --relay.")
        return choice.connection

    async def _review(self, case: Case, depth: str) -> Review:
        name = f"{case.name}.{depth}"
        async with self._slots:
            with self._layers(name) as layers:
                done = await review(case, depth, layers, self._given.results / f"{name}.log")
        print(f"{name}: {' '.join(done.problems) or 'reviewed'}", file=sys.stderr)
        return done

    async def _judge(self, name: str, pairs: list[Pair], connection: Connection) -> list[Verdict]:
        async with self._slots:
            with self._layers(f"judge {name}") as layers:
                return await judge(pairs, connection, Configuration.load(*layers).settings())

    @contextlib.contextmanager
    def _layers(self, name: str) -> Iterator[tuple[Layer, ...]]:
        if self._relay:
            with self._relay.settings(name) as relayed:
                yield self._flags, relayed
        else:
            yield (self._flags,)


def _forget_the_user(home: Path) -> None:
    """A relayed run has the default settings, and no real key."""
    env = clean_environment(home) | {"ANTHROPIC_API_KEY": "none-is-needed-for-the-relay"}
    os.environ.clear()
    os.environ.update(env)


def main() -> int:
    given = parse_arguments()
    given.results.mkdir(parents=True, exist_ok=True)
    with contextlib.ExitStack() as stack:
        relay = stack.enter_context(Relay(given.relay)) if given.relay else None
        cases = [] if given.rescore else load_cases(given.repositories, given.split, _KINDS[given.only], given.cases)
        if relay:
            _forget_the_user(Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="quality-"))))
        try:
            reviews, verdicts = asyncio.run(Bench(given, relay).run(cases))
        except ReviewError as error:
            raise BenchmarkError(str(error)) from None

    (given.results / "verdicts.json").write_bytes(_VERDICTS.dump_json(verdicts, indent=1))
    for each in reviews:
        (given.results / f"{each.case}.{each.depth}.md").write_text(report.page(each, verdicts), encoding="utf-8")
    model = reviews[0].model
    who = f"Reviewed by {model}; judged by {given.judge_model or model}."
    if relay:
        who = f"Answered through the relay. Tokens are estimated, without thinking, and priced as for {model}."
    summary = f"{report.summary(reviews, verdicts)}\n{who}\n"
    (given.results / "summary.txt").write_text(summary, encoding="utf-8")
    print(summary, end="")
    return 1 if any(each.problems for each in reviews) else 0


if __name__ == "__main__":
    exit_with(main)
