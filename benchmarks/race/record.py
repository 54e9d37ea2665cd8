"""A recorded review, and what a finder or a validator who follows it still has to look up."""

import json
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

from benchmarks.cases import Repository, git
from benchmarks.race.prompt import Prompt

_QUOTED_LINES = 3


def load_traces() -> dict[str, dict]:
    return json.loads(Path(__file__).with_name("traces.json").read_text(encoding="utf-8"))


@dataclass(frozen=True)
class Candidate:
    file: str
    line: int
    quote: str
    severity: str
    title: str
    description: str
    reasoning: str
    needs: tuple[int, ...]
    real: bool


class Record:
    def __init__(self, trace: dict, checkout: Path) -> None:
        self.checkout, self.lookups = checkout, trace["lookups"]
        # Everything is read now, so that the model does no work while the clock runs.
        told = [*trace["findings"], *trace["dropped"][:1]]
        paths = {each["file"] for each in told} | {used[0] for each in self.lookups for used in each["used"]}
        self.lines = {path: self._read(path) for path in paths}
        self.candidates = [self._candidate(each) for each in told]

    @classmethod
    def check_out(cls, trace: dict, repositories: Path, into: Path) -> "Record":
        repository = Repository.get(repositories, trace["repository"], trace["base"], trace["head"])
        return cls(trace, repository.check_out(repository.tree(trace["base"]), repository.tree(trace["head"]), into))

    def rounds(self, prompt: Prompt, candidates: list[Candidate] | None = None) -> list[list[dict]]:
        """A finder's look-ups, or those that the candidates need, without the ones that the prompt answers."""
        wanted = [each for each in self.lookups if candidates is None or any(each["id"] in c.needs for c in candidates)]
        left = sorted((each for each in wanted if not self._answered(each, prompt)), key=lambda each: each["round"])
        return [list(lookups) for _, lookups in groupby(left, lambda each: each["round"])]

    def evidence(self, candidate: Candidate) -> dict:
        """One line: the first that the candidate's look-ups used, or else its own."""
        used = (used for each in self.lookups if each["id"] in candidate.needs for used in each["used"])
        file, first, last = next(used, (candidate.file, candidate.line, candidate.line))
        line, quote = self._quote(file, first, last, 1)
        return {"file": file, "line": line, "quote": quote}

    def _answered(self, lookup: dict, prompt: Prompt) -> bool:
        if lookup["used"]:
            return all(prompt.shows(path, self.lines[path], first, last) for path, first, last in lookup["used"])
        # It showed that something is absent, which only the same search can show again.
        return "pattern" in lookup and prompt.mentions(lookup["pattern"])

    def _read(self, path: str) -> list[str]:
        file = self.checkout / path
        data = file.read_bytes() if file.exists() else git(self.checkout, "show", f"HEAD:{path}")
        return data.decode(errors="replace").replace("\r\n", "\n").split("\n")

    def _quote(self, path: str, first: int, last: int, most: int) -> tuple[int, str]:
        lines = self.lines[path]
        first = next(number for number in range(first, len(lines) + 1) if lines[number - 1].strip())
        return first, "\n".join(lines[first - 1 : max(last, first)][:most]).rstrip()

    def _candidate(self, told: dict) -> Candidate:
        line, quote = self._quote(told["file"], told["line"], told["end_line"], _QUOTED_LINES)
        real = "why" not in told
        return Candidate(
            *(told["file"], line, quote, told.get("severity", "important"), told["title"]),
            description=told["description"] if real else f"{told['title']}.",
            reasoning=told["reasoning" if real else "why"],
            needs=tuple(told["needs"]),
            real=real,
        )
