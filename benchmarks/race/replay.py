"""The scripted model that plays a record. The rules are here; a `Voice` only spells things as its reviewer asks."""

import json
import re
import threading
import time
from dataclasses import dataclass, field
from typing import Protocol

from benchmarks.race.cache import MOST_MARKS, Cache, boundaries
from benchmarks.race.calls import Call
from benchmarks.race.prompt import Prompt
from benchmarks.race.record import Candidate, Record
from tests.support.dialects import ANSWER_TOOLS, bare, text_of
from tests.support.model import Answer, Calls, Prose, Request, ScriptedModel, Status, Tokens

FINDER, VALIDATOR = "finder", "validator"
_BUDGET_SPENT = re.compile(r"tool budget (is spent|exhausted)", re.IGNORECASE)


@dataclass(frozen=True)
class Part:
    """What a conversation is for. A part that is neither finder nor validator looks nothing up."""

    role: str
    answer: Answer | Prose
    about: str = ""
    candidates: list[Candidate] = field(default_factory=list)  # those that it was given
    follows: tuple[str, ...] = ()  # the roles that had to finish first


class Voice(Protocol):
    def part(self, request: Request, record: Record) -> Part: ...

    def tool_calls(self, lookup: dict, request: Request) -> list[tuple[str, dict]]: ...


def answer_tool(request: Request) -> dict:
    return next((tool for tool in request.body.get("tools", ()) if bare(tool["name"]) in ANSWER_TOOLS), {})


class Replay(ScriptedModel):
    def __init__(self, record: Record, voice: Voice) -> None:
        super().__init__(self._play)
        self.calls: list[Call] = []
        self.refusals: list[str] = []  # of look-ups, by the reviewer's tools
        self._record, self._voice = record, voice
        self._cache = Cache()
        self._lock = threading.Lock()
        self._serving = threading.local()
        self._looking: dict[tuple[str, int], list[Call]] = {}  # calls whose results are yet to come back
        self._reported: dict[Candidate, list[tuple[Call, float]]] = {}

    def _play(self, request: Request):
        blocks = boundaries(request.body)
        if sum(block.marked for block in blocks) > MOST_MARKS:
            return Status(400, f"A request may have {MOST_MARKS} cache marks at most.")
        part, opening = self._voice.part(request, self._record), _opening(request)
        rounds = []
        if part.role in (FINDER, VALIDATOR):
            rounds = self._record.rounds(Prompt(opening), part.candidates if part.role == VALIDATOR else None)
        lookups = rounds[request.turn] if request.turn < len(rounds) else []

        with self._lock:
            split = self._cache.read(blocks, request.time)
            call = Call(part.role, part.about, request.model, request.turn, request.time, split)
            self._cache.write(blocks, call.start + call.latency, call)
            call.lookups = [lookup["id"] for lookup in lookups]
            call.after = self._awaited(call, part, opening)
            self.calls.append(call)
            self.refusals += [f"{part.role}: {text}" for text in _refused(request)]
            if lookups:
                self._looking.setdefault((opening, request.turn), []).append(call)
            elif part.role == FINDER:
                self._note_reports(call, part.answer, answer_tool(request).get("eager_input_streaming", False))
        self._serving.call, self._serving.written = call, 0
        if lookups:
            return Calls([each for lookup in lookups for each in self._voice.tool_calls(lookup, request)])
        return part.answer

    def tokens(self, request: Request, output: str) -> Tokens:
        self._serving.call.output = len(output)
        used = self._serving.call.tokens
        return Tokens(used["uncached"] + used["written"] + used["read"], used["output"], used["read"], used["written"])

    def before_reply(self, request: Request, tokens: Tokens) -> None:
        self.before_piece(request, "")

    def before_piece(self, request: Request, piece: str) -> None:
        # Timed from the request's arrival, so that neither our own work nor late wake-ups add up.
        call = self._serving.call
        self._serving.written += len(piece)
        time.sleep(max(call.start + call.seconds_until(self._serving.written) - time.monotonic(), 0))

    def _awaited(self, call: Call, part: Part, opening: str) -> list[tuple[Call, float]]:
        after = [(writer, writer.latency)] if isinstance(writer := call.input.writer, Call) else []
        if earlier := self._looking.get((opening, call.turn - 1)):
            previous = earlier.pop(0)
            return [*after, (previous, previous.seconds)]
        after += [(each, each.seconds) for each in self.calls if each.role in part.follows and each.end <= call.start]
        reports = (self._reported[candidate] for candidate in part.candidates if candidate in self._reported)
        return after + [min(each, key=lambda report: report[0].start + report[1]) for each in reports]

    def _note_reports(self, call: Call, answer: Answer | Prose, streamed: bool) -> None:
        """When each candidate reaches the reviewer: as its item closes, or with the whole answer."""
        text = answer.text if isinstance(answer, Prose) else json.dumps(answer.value)
        at = text.index("[")
        for candidate in self._record.candidates:
            at = json.JSONDecoder().raw_decode(text, text.index("{", at))[1]
            self._reported.setdefault(candidate, []).append((call, call.seconds_until(at if streamed else len(text))))


def _opening(request: Request) -> str:
    """All that the model was given before it first spoke."""
    texts = [re.sub(r"\Ax-anthropic-billing-header:.*", "", request.system)]
    for message in request.body["messages"]:
        if message["role"] == "assistant":
            break
        texts.append(text_of(message["content"]))
    return "\n".join(texts)


def _refused(request: Request) -> list[str]:
    latest = next(each["content"] for each in reversed(request.body["messages"]) if each["role"] == "user")
    results = [block for block in latest if isinstance(block, dict) and block["type"] == "tool_result"]
    told = ((result.get("is_error"), " ".join(text_of(result.get("content")).split())[:120]) for result in results)
    return [text for failed, text in told if failed or _BUDGET_SPENT.search(text)]
