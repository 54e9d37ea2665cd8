"""AACR-Bench's metrics, with intervals.

A line match is a comment on a label's lines, or next to them. A semantic match is a line match that the judge finds
to raise the same concern. Each comment and each label is in one match at most.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

from benchmarks.quality.reviews import Comment, Review
from benchmarks.quality.sets import PULL, Label

_Z = 1.96  # 95%

Pair = tuple[str, str]  # a comment's text and a label's
Related = Callable[[Comment, Label], bool]


def is_near(comment: Comment, label: Label) -> bool:
    """Findings stand on the new side, so a label on the old side is never met."""
    same_file = comment.file == label.file and label.side == "right"
    return same_file and comment.line <= label.end_line + 1 and label.line <= comment.end_line + 1


def pairs_to_judge(review: Review) -> list[Pair]:
    """A reverted fix has one fault, which may be reported where it strikes, far from the change."""
    comments = (comment for comments in review.comments.values() for comment in comments)
    return [
        (c.text, label.text) for c in comments for label in review.labels if review.kind != PULL or is_near(c, label)
    ]


def agreeing(review: Review, same: set[Pair]) -> Related:
    return lambda c, label: (c.text, label.text) in same and (review.kind != PULL or is_near(c, label))


def match(comments: list[Comment], labels: list[Label], related: Related) -> dict[int, int]:
    """The comment for each matched label, by index. As many as can be, so that their order does not matter."""
    taken: dict[int, int] = {}

    def place(comment: int, tried: set[int]) -> bool:
        for index, label in enumerate(labels):
            if index not in tried and related(comments[comment], label):
                tried.add(index)
                if index not in taken or place(taken[index], tried):
                    taken[index] = comment
                    return True
        return False

    for comment in range(len(comments)):
        place(comment, set())
    return taken


@dataclass(frozen=True)
class Rate:
    value: float
    low: float
    high: float

    def __str__(self) -> str:
        return f"{self.value:.0%} ({self.low * 100:.0f}–{self.high * 100:.0f})"


def rate(hits: int, total: int) -> Rate | None:
    """With Wilson's interval, which holds for small samples and at 0% and 100%."""
    if not total:
        return None
    centre = (hits + _Z**2 / 2) / (total + _Z**2)
    half = _Z * math.sqrt(hits * (total - hits) / total + _Z**2 / 4) / (total + _Z**2)
    return Rate(hits / total, max(centre - half, 0), min(centre + half, 1))


@dataclass(frozen=True)
class Counts:
    matches: int = 0
    comments: int = 0
    labels: int = 0

    def __add__(self, other: "Counts") -> "Counts":
        return Counts(self.matches + other.matches, self.comments + other.comments, self.labels + other.labels)

    @property
    def precision(self) -> Rate | None:
        return rate(self.matches, self.comments)

    @property
    def recall(self) -> Rate | None:
        return rate(self.matches, self.labels)

    @property
    def f1(self) -> Rate | None:
        """F1 is 2J / (1 + J), where J is the matches' share of all distinct items, which has an interval."""
        share = rate(self.matches, self.comments + self.labels - self.matches)
        return share and Rate(*(2 * each / (1 + each) for each in (share.value, share.low, share.high)))


def count(comments: list[Comment], labels: list[Label], related: Related) -> Counts:
    return Counts(len(match(comments, labels, related)), len(comments), len(labels))
