"""What each role is told after the shared prefix."""

from collections.abc import Mapping, Sequence

from review_lsp.core.findings import Dismissal, Finding
from review_lsp.core.text import shorten
from review_lsp.review.agents import Agent
from review_lsp.review.diff import named, numbered
from review_lsp.review.ledger import Claim, Ledger
from review_lsp.review.prompting import render
from review_lsp.review.shards import Shard
from review_lsp.review.tools import Lookup
from review_lsp.review.view import View

_MOST_KNOWN = 40
_MOST_REASONS = 10
_AROUND = 8


def finder_brief(agent: Agent, shard: Shard, ledger: Ledger, alone: bool) -> str:
    known = {
        finding.id: _known(finding, ledger.dismissals, f"{named(finding.span.file)} line {line}")
        for finding, line in ledger.known_in(shard.paths)[:_MOST_KNOWN]
    }
    # A reason given elsewhere still says what this user does not want to hear.
    for dismissal in [each for each in ledger.dismissals.values() if each.reason][-_MOST_REASONS:]:
        known.setdefault(dismissal.finding.id, _known(dismissal.finding, ledger.dismissals, "elsewhere"))
    return render(
        agent.prompt,
        lenses=agent.lenses,
        needs_rules=agent.needs_rules,
        others=not alone,
        budget=agent.budget,
        known="\n".join(known.values()),
    )


def validator_brief(agent: Agent, claim: Claim, view: View, dismissals: Mapping[str, Dismissal]) -> str:
    rivals = (
        f"{_known(rival, dismissals, f'line {rival.span.line}')}\n  {shorten(rival.description, 300)}"
        for rival in claim.rivals[:10]
    )
    return render(
        agent.prompt,
        budget=agent.budget,
        has_fix=claim.finding.fix is not None,
        rivals="\n".join(rivals),
        earlier=claim.carried,
        candidate=described(claim.finding, view),
    )


def handed_over(lookups: Sequence[Lookup], most_chars: int) -> list[Lookup]:
    """What a finder read, as far as it fits, the shortest first."""
    kept, size = [], 0
    for lookup in sorted(
        {each.call: each for each in lookups}.values(), key=lambda each: (len(each.result), each.call)
    ):
        if (size := size + len(lookup.result)) <= most_chars:
            kept.append(lookup)
    return kept


def described(finding: Finding, view: View) -> str:
    span = finding.span
    rows = [
        f"{finding.title} (priority {finding.priority}{', pre-existing' * finding.pre_existing})",
        finding.description,
    ]
    if span.removed:
        rows += ["The change removed:", span.quote]
    rows.append(f"=== {named(span.file)}, with > at the {'place' if span.removed else 'quoted lines'}")
    lines = view.text_or_empty(span.file).lines
    around = 0 if view.snapshot.diff_only else _AROUND
    rows += numbered(lines, span.line - around, span.line - 1)
    rows += numbered(lines, span.line, span.end_line, ">")
    rows += numbered(lines, span.end_line + 1, span.end_line + around)
    if finding.fix:
        rows += ["Proposed fix, in place of the quoted lines:", *finding.fix.replacement]
    return "\n".join(rows)


def _known(finding: Finding, dismissals: Mapping[str, Dismissal], where: str) -> str:
    dismissal = dismissals.get(finding.id)
    state = "open" if not dismissal else f"dismissed: {dismissal.reason}" if dismissal.reason else "dismissed"
    return " ".join(filter(None, (f"id {finding.id}", where, f"({state})", finding.title)))
