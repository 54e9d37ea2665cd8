"""One reviewer on one case: running it, measuring it, and checking what it published."""

import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from benchmarks.race.calls import floor
from benchmarks.race.record import Candidate, Record
from benchmarks.race.replay import Replay
from tests.support.environment import clean_environment

if TYPE_CHECKING:
    from benchmarks.race.ours import Ours
    from benchmarks.race.peer import Peer


@dataclass
class Heat:
    case: str
    reviewer: str
    figures: dict[str, float]
    timeline: list[dict]
    faults: list[str]
    notes: list[str]


def run_heat(case: str, record: Record, reviewer: "Ours | Peer") -> Heat:
    with tempfile.TemporaryDirectory(prefix="race-") as scratch, Replay(record, reviewer) as model:
        env = clean_environment(Path(scratch) / "home") | {
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            # A request for any other host ends at the scripted model too, which turns it away.
            **dict.fromkeys(("HTTP_PROXY", "HTTPS_PROXY"), model.url),
            "NO_PROXY": "127.0.0.1",
        }
        process = reviewer.run(record, model, env, Path(scratch))

    calls = sorted(model.calls, key=lambda call: call.start)
    log = process.stdout + process.stderr
    first = next((seconds for seconds, row in log if reviewer.validated.search(row)), None)
    published = reviewer.published("\n".join(row for _, row in process.stdout))
    if published is None:
        faults = [f"the review did not complete: {log[-1][1] if log else 'it said nothing'}"]
    else:
        faults = wrongly_published(record.candidates, published)
        faults += ["its log shows no validated finding"] * (first is None)
    figures = {
        "seconds": process.seconds,
        "first": first or process.seconds,
        "floor": floor(calls),
        "calls": len(calls),
        **{kind: sum(call.tokens[kind] for call in calls) for kind in ("uncached", "written", "read", "output")},
        "cost": sum(call.cost for call in calls),
        "rss_mb": process.resident / 1e6,
        "pss_mb": process.proportional / 1e6,
    }
    timeline = [
        {
            "start": call.start - process.start,
            "end": call.end - process.start,
            "lag": call.start - process.start - call.earliest_start,
            "role": f"{call.role} {call.about}".strip(),
            "model": call.model,
            "turn": call.turn + 1,
            "lookups": call.lookups,
            **call.tokens,
            "cost": call.cost,
        }
        for call in calls
    ]
    notes = [f"a look-up was refused, {refusal}" for refusal in model.refusals]
    return Heat(case, reviewer.name, figures, timeline, faults, notes)


def wrongly_published(candidates: list[Candidate], titles: list[str]) -> list[str]:
    wrong = (each for each in candidates if (each.title in titles) != each.real)
    return [f"{'lost a finding' if each.real else 'kept the false candidate'}: {each.title}" for each in wrong]
