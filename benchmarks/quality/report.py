"""The figures, and a page for each review on which to read its misses and false alarms."""

import textwrap
from collections.abc import Iterator

from benchmarks.quality.judge import Verdict
from benchmarks.quality.reviews import OFF, ON, Comment, Review
from benchmarks.quality.scoring import Counts, Pair, agreeing, count, is_near, match, rate
from benchmarks.quality.sets import FIX, PULL, REVERT, Label
from benchmarks.tables import table
from review_lsp.core.usage import Usage

LEGEND = """\
In brackets: 95% Wilson intervals, which take comments and labels as independent and so are somewhat narrow.
defects: only labels of code defects and security faults count, against all comments. Cost and tokens: mean of a review.
Validation off is read from the same run: the anchored candidates, at the finders' cost.
Semantic matches, and the faults of the fixes, are model-labelled."""


def summary(reviews: list[Review], verdicts: list[Verdict]) -> str:
    same, parts = _same(verdicts), []
    if pulls := [review for review in reviews if review.kind == PULL]:
        heading = ["depth", "validation", "labels", "match", "matches/comments/labels", "precision", "recall", "F1"]
        parts += [f"Pull requests: {len({review.case for review in pulls})}"]
        parts += [table([[*heading, "cost", "tokens"], *_pull_rows(pulls, same)], labels=4)]
    if pairs := [review for review in reviews if review.kind != PULL]:
        heading = ["depth", "validation", "revert: on its lines", "revert: found", "fix: clean", "fix: none important"]
        parts += [f"Fix pairs: {len({review.case for review in pairs}) // 2}"]
        parts += [table([[*heading, "cost", "tokens"], *_fix_rows(pairs, same)], labels=2)]
    incomplete = [f"INCOMPLETE: {r.case} at {r.depth}: {' '.join(r.problems)}" for r in reviews if r.problems]
    return "\n\n".join([*parts, LEGEND, *incomplete])


def _same(verdicts: list[Verdict]) -> set[Pair]:
    return {(verdict.comment, verdict.label) for verdict in verdicts if verdict.same}


def _groups(reviews: list[Review]) -> Iterator[tuple[str, str, list[Review]]]:
    for depth, validation in dict.fromkeys((review.depth, each) for review in reviews for each in review.comments):
        yield depth, validation, [review for review in reviews if review.depth == depth]


def _spent(reviews: list[Review], validation: str) -> list[str]:
    total = sum((review.usage[validation] for review in reviews), Usage())
    cost = "unknown" if total.cost_usd is None else f"${total.cost_usd / len(reviews):.3f}"
    return [cost, f"{(total.input_tokens + total.output_tokens) / len(reviews):,.0f}"]


def _pull_rows(reviews: list[Review], same: set[Pair]) -> Iterator[list[str]]:
    for depth, validation, group in _groups(reviews):
        for which, level in ((which, level) for which in ("all", "defects") for level in ("line", "semantic")):
            total = Counts()
            for review in group:
                labels = [label for label in review.labels if which == "all" or label.is_defect]
                related = is_near if level == "line" else agreeing(review, same)
                total += count(review.comments[validation], labels, related)
            rates = [str(each or "-") for each in (total.precision, total.recall, total.f1)]
            counts = f"{total.matches}/{total.comments}/{total.labels}"
            yield [depth, validation, which, level, counts, *rates, *_spent(group, validation)]


def _fix_rows(reviews: list[Review], same: set[Pair]) -> Iterator[list[str]]:
    for depth, validation, group in _groups(reviews):
        reverts, fixes = ([review for review in group if review.kind == kind] for kind in (REVERT, FIX))
        outcomes = [
            [bool(match(r.comments[validation], r.labels, is_near)) for r in reverts],
            [bool(match(r.comments[validation], r.labels, agreeing(r, same))) for r in reverts],
            [not (r.problems or r.comments[validation]) for r in fixes],
            [not (r.problems or any(c.severity == "important" for c in r.comments[validation])) for r in fixes],
        ]
        cells = [f"{sum(each)}/{len(each)} {rate(sum(each), len(each))}" for each in outcomes]
        yield [depth, validation, *cells, *_spent(group, validation)]


def page(review: Review, verdicts: list[Verdict]) -> str:
    shown = review.comments.get(ON, review.comments[OFF])
    related = agreeing(review, _same(verdicts))
    labels = review.labels if review.kind == PULL else review.labels[:1]
    matched = match(shown, labels, related)
    titles = {comment.title for comment in shown}

    def told(comment: Comment) -> str:
        rows = [comment.text, f"{comment.verdict}: {comment.reasoning}".removesuffix(": ")]
        rows += [
            f"judge, {'same as' if v.same else 'not'} {textwrap.shorten(v.label, 80)!r}: {v.reason}"
            for v in verdicts
            if v.comment == comment.text and any(v.label == label.text for label in labels)
        ]
        return _item(comment, comment.severity, "\n".join(rows))

    def labelled(label: Label) -> str:
        return _item(label, f"label, {label.category}", label.text)

    sections = {
        "Problems": review.problems,
        "Matched": [f"{told(shown[comment])}\n{labelled(labels[label])}" for label, comment in matched.items()],
        "Shown, and matching no label": [told(c) for at, c in enumerate(shown) if at not in matched.values()],
        "Labels missed": [labelled(label) for at, label in enumerate(labels) if at not in matched],
        "Dropped or merged by validators": [told(c) for c in review.comments[OFF] if c.title not in titles],
        "Dropped before validation": review.unanchored,
    }
    parts = [f"## {title} ({len(items)})\n\n" + "\n\n".join(items) for title, items in sections.items() if items]
    return "\n\n".join([f"# {review.case} at {review.depth}, by {review.model}", *parts]) + "\n"


def _item(place: Comment | Label, kind: str, text: str) -> str:
    return f"- {place.file}:{place.line}-{place.end_line} ({kind})\n{textwrap.indent(text.strip(), '    ')}"
