"""Which conversation a request belongs to, and whether it has been answered before."""

import hashlib
import json
import threading
import time
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path

from benchmarks.quality.relay.conversation import Conversation, install
from tests.support.dialects import Anthropic

_POLL_SECONDS = 0.1
_PATIENCE_SECONDS = 15


def key_of(request: Anthropic, turns: int) -> str:
    """Of the conversation up to a turn, without what differs between runs: call ids and cache marks."""
    said = [m["content"] for m in request.body["messages"] if m["role"] == "assistant"][:turns]
    calls = [(block["name"], block["input"]) for content in said for block in content if block["type"] == "tool_use"]
    tools = [(tool["name"], tool["description"], tool["input_schema"]) for tool in request.body["tools"]]
    whole = [request.model, request.system(), tools, request.prompt(), turns, calls, request.results()[: len(calls)]]
    return hashlib.sha256(json.dumps(whole, sort_keys=True).encode()).hexdigest()


class Desk:
    """A `group` is the conversations of one review."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder.resolve()
        self._folder.mkdir(parents=True, exist_ok=True)
        install("claim.py", self._folder / "next")
        (self._folder / ".finished").unlink(missing_ok=True)
        self._lock = threading.Lock()
        self._conversations = [Conversation(path) for path in sorted(self._folder.iterdir()) if path.name.isdigit()]
        self._known = {key: each for each in self._conversations for key in each.turns()}
        self._open: dict[str, set[Conversation]] = defaultdict(set)
        self._to_replay: dict[str, list[str]] = {}
        for conversation in self._conversations:
            conversation.mark("waiting", False)

    def answer(self, group: str, request: Anthropic, still_there: Callable[[], None]) -> dict:
        """Waits for it. `still_there` raises once the caller has left."""
        key = key_of(request, request.turn())
        with self._lock:
            conversation = self._known[key] = self._known.get(key) or self._file(key, request)
            self._open[group].add(conversation)
            if conversation.is_marked("closed"):  # its answerer was sent away
                conversation.mark("claimed", False)
                conversation.mark("closed", False)
        file = conversation.answer(request.turn())
        self._keep_order(group, key, file.exists())
        try:
            while not file.exists():
                conversation.mark("waiting")
                time.sleep(_POLL_SECONDS)
                still_there()
        finally:
            conversation.mark("waiting", False)
        with self._lock, self._order_file(group).open("a") as order:
            order.write(f"{key}\n")
        return json.loads(file.read_bytes())

    def close(self, group: str) -> None:
        """Sends away any answerer who waits for results that will not come."""
        with self._lock:
            for conversation in self._open.pop(group, set()).difference(*self._open.values()):
                conversation.mark("closed")

    def finish(self) -> None:
        (self._folder / ".finished").touch()

    def _file(self, key: str, request: Anthropic) -> Conversation:
        """After the turn that it follows, unless an earlier run had other tool results there."""
        turn = request.turn()
        conversation = self._known.get(key_of(request, turn - 1)) if turn else None
        if conversation is None or turn in conversation.turns().values():
            number = max((int(each.folder.name) for each in self._conversations), default=0) + 1
            self._conversations.append(conversation := Conversation(self._folder / f"{number:04}"))
        conversation.ask(key, request)
        return conversation

    def _order_file(self, group: str) -> Path:
        return self._folder / f".order-{group}"

    def _keep_order(self, group: str, key: str, answered: bool) -> None:
        """Replay answers in their first order: a validator's prompt depends on which finder spoke first."""
        with self._lock:
            if group not in self._to_replay:
                file = self._order_file(group)
                self._to_replay[group] = file.read_text().split() if file.exists() else []
                file.unlink(missing_ok=True)
            queue = self._to_replay[group]
            if not answered:
                return
            if key not in queue:  # it was answered while nothing ran
                queue.append(key)
        left, since = len(queue), time.monotonic()
        while key in queue[1:] and queue[0] != key:
            if len(queue) < left:
                left, since = len(queue), time.monotonic()
            elif time.monotonic() - since > _PATIENCE_SECONDS:
                break  # what came before is no longer asked
            time.sleep(_POLL_SECONDS)
        time.sleep(2 * _POLL_SECONDS)  # for the review to act on the answer before
        with self._lock:
            if key in queue:
                del queue[: queue.index(key) + 1]
