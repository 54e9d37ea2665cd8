"""The two sets of cases: labelled pull requests, and bug fixes with their reverts."""

import json
import re
from dataclasses import dataclass
from pathlib import Path

from benchmarks.cases import BenchmarkError, Repository, Tree

DATASET = "alibaba/aacr-bench"
_DATASET_COMMIT = "540dd9bdcc4de89427e156f8a47253a69fd18cb1"
_DEFECTS = ("Code Defect", "Security Vulnerability")

PULL, REVERT, FIX = "pull", "revert", "fix"


@dataclass(frozen=True)
class Label:
    file: str
    line: int
    end_line: int
    text: str
    category: str = "Code Defect"
    side: str = "right"

    @property
    def is_defect(self) -> bool:
        return self.category in _DEFECTS


@dataclass(frozen=True)
class Case:
    name: str
    kind: str
    labels: list[Label]  # a revert has one for each hunk, all with the same fault; a fix has none
    repository: Repository
    old: Tree
    new: Tree
    history: str | None = None

    def check_out(self, into: Path) -> Path:
        return self.repository.check_out(self.old, self.new, into, self.history)


def load_cases(folder: Path, split: str, kinds: set[str], names: list[str]) -> list[Case]:
    """Those that are named, or else those of the split. `all` has every pull request of AACR-Bench."""
    listed = json.loads(Path(__file__).with_name("cases.json").read_text(encoding="utf-8"))
    fixes = {f"{each['repository'].partition('/')[2]}-{each['commit'][:7]}": each for each in listed["fixes"]}
    pulls = _dataset(folder) if PULL in kinds and not (names and fixes.keys() >= set(names)) else {}
    if not names:
        names = [name for name in pulls if split == "all" or name in listed["pulls"][split]]
        names += [name for name, each in fixes.items() if FIX in kinds and split in ("all", each["split"])]
    cases = []
    for name in dict.fromkeys(names):
        if name in pulls:
            cases.append(_pull(folder, name, pulls[name]))
        elif name in fixes:
            cases += fix_pair(
                Repository.get(folder, fixes[name]["repository"], fixes[name]["commit"]), name, fixes[name]
            )
        else:
            raise BenchmarkError(f"There is no case {name}. Name one like gofr-1355 or {next(iter(fixes))}.")
    return cases


def _dataset(folder: Path) -> dict[str, dict]:
    repository = Repository.get(folder, DATASET, _DATASET_COMMIT)
    pulls = json.loads(repository.git("cat-file", "blob", f"{_DATASET_COMMIT}:dataset/positive_samples.json"))
    return {"{0[4]}-{0[6]}".format(pull["githubPrUrl"].split("/")): pull for pull in pulls}


def _pull(folder: Path, name: str, pull: dict) -> Case:
    target, head = pull["source_commit"], pull["target_commit"]
    repository = Repository.get(folder, "/".join(pull["githubPrUrl"].split("/")[3:5]), target, head)
    base = repository.git("merge-base", target, head).decode().strip()
    labels = [
        Label(each["path"], *sorted((each["from_line"], each["to_line"])), each["note"], each["category"], each["side"])
        for each in pull["comments"]
        if each["note"]
    ]
    return Case(name, PULL, labels, repository, repository.tree(base), repository.tree(head), history=base)


def fix_pair(repository: Repository, name: str, fix: dict) -> list[Case]:
    """Only the source file differs, and there is no history: no message, changelog or test tells of the fix."""
    commit, file = fix["commit"], fix["file"]
    faulty = repository.tree(f"{commit}^")
    mended = faulty | {file: repository.tree(commit)[file]}
    undoing = repository.git("diff", "--unified=0", mended[file][1], faulty[file][1]).decode(errors="replace")
    hunks = ((int(line), int(count or 1)) for line, count in re.findall(r"^@@ \S+ \+(\d+),?(\d*) @@", undoing, re.M))
    # A hunk that only deletes lies between its line and the next.
    labels = [Label(file, line, line + (count - 1 if count else 1), fix["fault"]) for line, count in hunks]
    return [
        Case(f"{name}-revert", REVERT, labels, repository, mended, faulty),
        Case(f"{name}-fix", FIX, [], repository, faulty, mended),
    ]
