"""Matching: one mechanism for duplicates, stable ids, dismissals and what earlier runs left open."""

import itertools
import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace

from review_lsp.core.events import Emit, Found
from review_lsp.core.findings import CHECKS, Dismissal, Finding, Fix, Span, Verification
from review_lsp.core.locate import State, Version
from review_lsp.core.runs import Run
from review_lsp.core.text import digest, squeeze
from review_lsp.core.tracker import Tracker, lines_digest
from review_lsp.review.anchor import occurrence
from review_lsp.review.material import Material

_MOST_DORMANT = 100
_MOST_NEIGHBOURS = 4
_MOST_STALE_LINES = 15


@dataclass(frozen=True)
class Past:
    """What the store knows."""

    run: Run | None = None  # the last of this scope
    findings: list[Finding] = field(default_factory=list)  # of any scope
    dismissals: list[Dismissal] = field(default_factory=list)
    versions: Callable[[Iterable[str]], dict[str, Version]] = lambda names: {}


@dataclass
class Claim:
    """A finding on its way through this run."""

    finding: Finding
    rivals: list[Finding] = field(default_factory=list)  # it may be one of these in other words
    carried: bool = False
    stale: bool = False  # carried, and its lines have changed
    corrected: bool = False  # a validator has set its priority


class Ledger:
    def __init__(self, material: Material, past: Past, emit: Emit, with_copies: bool) -> None:
        self._material, self._view, self._past, self._emit = material, material.view, past, emit
        self._with_copies = with_copies
        self.dismissals = {dismissal.finding.id: dismissal for dismissal in past.dismissals}
        self._earlier = {f.id: f for f in (past.run.findings if past.run else ())}
        self._dormant = {f.id: f for f in (past.run.dormant if past.run else ())}
        dismissed = {name: dismissal.finding for name, dismissal in self.dismissals.items()}
        self._known = {f.id: f for f in past.findings} | self._dormant | self._earlier | dismissed
        self._tracker = Tracker({}, lambda path: self._view.text_or_empty(path).raw if self._view.blob(path) else None)
        self._tracker.renamed = {change.old_path: change.path for change in self._view.snapshot.changes}
        self._claims: dict[str, Claim] = {}
        self._aliases: dict[str, str] = {}
        self._undecided: dict[str, Finding] = {}  # earlier findings that stay as they were unless judged
        self._sleeping: dict[str, Finding] = {}
        self._withdrawn: set[str] = set()
        self._from_stale: set[str] = set()
        self._by_file: dict[str, list[Finding]] = defaultdict(list)
        self.published: dict[str, Finding] = {}

    def carry(self, added_since: Callable[[list[str]], list[str]], judge: bool) -> list[Claim]:
        """Bring the last run's findings onto this snapshot. Without `judge`, they only stand by."""
        carried = self._dormant | self._earlier
        self._load(carried.values())
        if lost := [span for span in self._tracker.missing(f.span for f in carried.values()) if self._is_lost(span)]:
            self._tracker.follow_renames(lost, added_since([span.file for span in lost]))
        for finding in self._known.values():
            self._by_file[self._tracker.file_of(finding.span)].append(finding)

        claims = []
        for finding in carried.values():
            file, place = self._tracker.file_of(finding.span), self._tracker.locate(finding.span)
            if file in self._material.excluded:
                self._withdrawn.add(finding.id)
            elif self._view.why_hidden(file) and finding.source != CHECKS:
                self._undecided[finding.id] = finding
            elif place.state is State.GONE or (place.state is State.STALE and finding.id not in self._earlier):
                self._sleeping[finding.id] = finding
            elif finding.source == CHECKS:
                # The checks speak again for a file that they read; of another, only the same text is known.
                unread = file not in self._material.diffs and all(d.path != file for d in self._material.withheld)
                if unread and self._view.text_or_empty(file).version.name == finding.span.version:
                    self._undecided[finding.id] = finding
            else:
                self._undecided[finding.id] = finding
                stale = place.state is State.STALE
                if stale:
                    self._sleeping[finding.id] = finding  # should it be fixed, an undo brings it back
                if judge and finding.id not in self.dismissals:
                    claims.append(
                        Claim(self._rebased(finding, file, place.line, place.end_line, stale), [], True, stale)
                    )
                    if not stale:
                        self._claims[finding.id] = claims[-1]
        return claims

    def admit(self, finding: Finding, nth: int | None = None, same_as: str | None = None) -> Claim | None:
        """Give a candidate its id. None if it needs no validator: it is a duplicate, or dismissed."""
        rivals = self._rivals(finding.span)
        same = next((r for r in rivals if _plain(r.title) == _plain(finding.title) or r.id == same_as), None)
        if same is None:
            name = self._new_id(finding.span, nth)
            claim = self._claims[name] = Claim(
                replace(finding, id=name), rivals + self._from_other_finders(finding, rivals)
            )
            return claim
        name = self._aliases.get(same.id, same.id)
        if name in self.dismissals:
            dismissed = self.dismissals[name].finding
            self._load([dismissed])
            self.publish(Claim(replace(dismissed, span=finding.span, fix=self._fitting_fix(dismissed, finding.span))))
            return None
        if first := self._claims.get(same.id):
            if finding.priority < first.finding.priority and not first.corrected:
                first.finding = replace(first.finding, priority=finding.priority)
                if name in self.published:
                    self._show(_merged(self.published[name], finding))
            return None
        claim = self._claims[name] = Claim(_merged(replace(finding, id=name), self._earlier.get(name)))
        return claim

    def publish(self, claim: Claim, same_as: str | None = None) -> None:
        finding = claim.finding
        if any(rival.id == same_as for rival in claim.rivals) and same_as:
            self._aliases[finding.id] = name = self._aliases.get(same_as, same_as)
            finding = _merged(replace(finding, id=name), self._earlier.get(name))
        standing = self.published.get(finding.id)
        if standing and (claim.stale or (finding.id not in self._from_stale and _is_as_sure(standing, finding))):
            finding = _merged(standing, finding)
        elif claim.stale:
            self._from_stale.add(finding.id)
        else:
            self._from_stale.discard(finding.id)
            finding = _merged(finding, standing)
        self._show(finding)

    def show_early(self, claim: Claim) -> bool:
        """Its validator has said `confirmed`, and is still writing why. Only `publish` makes it part of the run."""
        if claim.rivals or claim.carried or claim.finding.id in self.published:
            return False
        self._announce(replace(claim.finding, verification=Verification.CONFIRMED, fix=None))
        return True

    def refute(self, claim: Claim) -> None:
        self._undecided.pop(claim.finding.id, None)

    def known_in(self, paths: Iterable[str]) -> list[tuple[Finding, int]]:
        """The open and the dismissed findings of these files, each with its present line."""
        findings = [
            f for path in paths for f in self._by_file[path] if f.id in self._undecided or f.id in self.dismissals
        ]
        self._load(findings)
        places = ((finding, self._tracker.locate(finding.span)) for finding in findings)
        return [(finding, place.line) for finding, place in places if place.state is not State.GONE]

    def conclude(self, run: Run, keep_undecided: bool) -> tuple[Run, list[Version]]:
        """Without `keep_undecided`, earlier findings that this run did not raise again are forgotten."""
        findings = (self._undecided if keep_undecided else {}) | self.published
        dormant = [f for f in reversed(self._sleeping.values()) if f.id not in findings][:_MOST_DORMANT][::-1]
        left = findings.keys() | self._withdrawn | self.dismissals.keys()
        fixed = [f for f in self._earlier.values() if f.id not in left and f.verification is not Verification.UNCERTAIN]
        run = replace(
            run,
            findings=tuple(findings.values()),
            dormant=tuple(dormant),
            new=tuple(name for name in findings if name not in self._earlier),
            fixed=tuple(fixed) if keep_undecided else (),
        )
        return run, self._versions([*findings.values(), *dormant])

    def _is_lost(self, span: Span) -> bool:
        return self._tracker.lines(self._tracker.file_of(span)) is None

    def _load(self, findings: Iterable[Finding]) -> None:
        wanted = {span.version for finding in findings for span in finding.spans} - self._tracker.versions.keys()
        if wanted:
            self._tracker.versions |= self._past.versions(wanted)

    def _rebased(self, finding: Finding, file: str, line: int, end_line: int, stale: bool) -> Finding:
        text, was = self._view.text_or_empty(file), finding.span
        span = replace(
            text.span(line, min(end_line, line + _MOST_STALE_LINES) if stale else end_line), before=was.before
        )
        if was.removed:
            span = replace(span, quote=was.quote, removed=True)
        elif not stale:
            span = replace(span, start=was.start, end=was.end)
        return replace(finding, span=span, fix=self._fitting_fix(finding, span))

    def _fitting_fix(self, finding: Finding, span: Span) -> Fix | None:
        lines = self._view.text_or_empty(span.file).raw
        fits = finding.fix and finding.fix.original == lines_digest(lines, span.line, span.end_line)
        return finding.fix if fits else None

    def _rivals(self, span: Span) -> list[Finding]:
        rivals = {
            claim.finding.id: claim.finding
            for claim in self._claims.values()
            if (other := claim.finding.span).file == span.file and _overlaps(span, other.line, other.end_line)
        }
        # Dismissed code may have moved to any file.
        moved = (d.finding for d in self.dismissals.values() if _same_code(d.finding.span, span))
        known = [*self._by_file[span.file], *moved]
        self._load(known)
        for finding in known:
            place = self._tracker.locate(finding.span)
            here = self._tracker.file_of(finding.span) == span.file and _overlaps(span, place.line, place.end_line)
            if place.state is State.CURRENT:
                matches = here
            else:  # a dismissal does not follow its code through a rewrite
                still_open = finding.id in self._undecided and finding.id not in self.dismissals
                matches = _same_code(finding.span, span) or (here and still_open)
            if matches and finding.id not in self._claims:
                rivals[finding.id] = finding
        return sorted(rivals.values(), key=lambda rival: rival.id not in self.dismissals)

    def _from_other_finders(self, finding: Finding, rivals: list[Finding]) -> list[Finding]:
        """Two finders often see one fault from different lines of its file. One finder lists it once."""
        file = finding.span.file
        dismissed = (f for f in self._by_file[file] if f.id in self.dismissals)
        others = [
            *(claim.finding for claim in self._claims.values() if claim.finding.span.file == file),
            *(each for each in dismissed if self._tracker.locate(each.span).state is State.CURRENT),
        ]
        others = [other for other in others if other.source not in (finding.source, CHECKS) and other not in rivals]
        return sorted(others, key=lambda other: abs(other.span.line - finding.span.line))[:_MOST_NEIGHBOURS]

    def _new_id(self, span: Span, nth: int | None) -> str:
        nth = occurrence(self._view.text_or_empty(span.file), span) if nth is None else nth
        names = (digest(span.file, squeeze(span.quote), nth, ordinal)[:8] for ordinal in itertools.count())
        return next(name for name in names if name not in self._known and name not in self._claims)

    def _show(self, finding: Finding) -> None:
        self.published[finding.id] = finding
        self._announce(finding)

    def _announce(self, finding: Finding) -> None:
        for span in finding.spans:
            version = self._view.version(span.file, self._with_copies and span is finding.span)
            kept = self._tracker.versions.get(span.version)
            if version.name == span.version and not (kept and kept.text):
                self._tracker.versions[span.version] = version
        self._emit(Found(finding, tuple(self._versions([finding]))))

    def _versions(self, findings: list[Finding]) -> list[Version]:
        names = {span.version for finding in findings for span in finding.spans}
        return [self._tracker.versions[name] for name in names if name in self._tracker.versions]


def _plain(title: str) -> list[str]:
    return re.findall(r"\w+|[<>=!+]", title.casefold())


def _overlaps(span: Span, line: int, end_line: int) -> bool:
    return span.line <= end_line and line <= span.end_line


def _same_code(one: Span, other: Span) -> bool:
    return one.removed == other.removed and squeeze(one.quote) == squeeze(other.quote)


def _is_as_sure(one: Finding, other: Finding) -> bool:
    order = (Verification.CONFIRMED, Verification.UNVERIFIED, Verification.UNCERTAIN)
    return order.index(one.verification) <= order.index(other.verification)


def _merged(finding: Finding, same: Finding | None) -> Finding:
    if same is None:
        return finding
    priority, pre_existing = min(finding.priority, same.priority), finding.pre_existing and same.pre_existing
    return replace(finding, priority=priority, pre_existing=pre_existing)
