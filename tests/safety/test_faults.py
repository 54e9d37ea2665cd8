"""The fault matrix: each failure, at each stage, on each provider.

A seeded sample runs by default. `FULL_FAULT_MATRIX=1 pytest tests/safety/test_faults.py` runs every cell.
"""

import itertools
import os
import random
import time

import psutil
import pytest

from tests.support.model import Answer, Calls, Cut, Prose, Stall, Status
from tests.support.reviewer import role_of
from tests.support.shop import DISCOUNT, EMPTY

KILLED = object()
NOW = {"Retry-After": "0"}
# Each reply, and what the user must be told.
FAULTS = {
    "400": (Status(400, "Unsupported field."), "Unsupported field"),
    "401": (Status(401), "401"),
    "403": (Status(403), "403"),
    "429": (Status(429, headers=NOW), "429"),
    "500": (Status(500, headers=NOW), "500"),
    "529": (Status(529, headers=NOW), "529"),
    "quota": (Status.quota(), "quota"),
    "unknown model": (Status.unknown_model(), "model"),
    "overflow": (Status.overflow(), "context"),
    "stall": (Stall(), "stall_seconds"),
    "cut": (Cut(), "connection"),
    "prose": (Prose("Looks good to me."), "prose"),
    "wrong schema": (Answer({"result": "fine"}), "unusable answer"),
    "killed": (KILLED, "runtime"),
}
STAGES = ("finder", "finder after a look-up", "validator", "question")
CELLS = [
    cell
    for cell in itertools.product(("claude", "codex", "api", "api-chat"), STAGES, FAULTS)
    if not (cell[2] == "killed" and cell[0].startswith("api"))  # it has no process of its own
]
if not os.environ.get("FULL_FAULT_MATRIX"):
    CELLS = [random.Random(fault).choice([cell for cell in CELLS if cell[2] == fault]) for fault in FAULTS]


def kill_runtimes(repo):
    """Those of the command under test, and no one else's."""
    for command in psutil.Process().children():
        if command.is_running() and command.status() != psutil.STATUS_ZOMBIE and command.cwd() == str(repo.root):
            for child in command.children():
                if child.name().startswith(("claude", "codex")):
                    child.kill()
    return Stall()


@pytest.mark.parametrize(("provider", "stage", "fault"), CELLS)
def test_a_failure_is_named_never_looks_complete_and_is_not_cached(shop, model, stage, fault):
    reply, told = FAULTS[fault]
    shop.env["REVIEW_LSP_STALL_SECONDS"] = "1" if fault == "stall" else "60"
    arguments = ("review", "--format", "json")
    if stage == "question":
        arguments = ("ask", shop.review().data["findings"][0]["id"], "Why?")

    def fail(request):
        if stage == "finder after a look-up" and not request.results:
            return Calls([("list", {})])
        return kill_runtimes(shop) if reply is KILLED else reply

    healthy, role = model.script, "bugs" if stage.startswith("finder") else stage
    model.script = lambda request: fail(request) if role_of(request) == role else healthy(request)
    ran = shop.run(*arguments)

    assert ran.status == 3 and told in ran.stderr and ran.stderr.count("\n") == 1
    if stage != "question":
        assert ran.data["outcome"] in ("partial", "failed") and ran.data["verdict"]["correctness"] != "correct"
        assert [each["verification"] for each in ran.data["findings"]] == ["unverified"] * 2 * (stage == "validator")
    model.script = healthy
    again = shop.review(env={"REVIEW_LSP_STALL_SECONDS": "60"})
    assert (again.data["outcome"], again.titles) == ("complete", [DISCOUNT["title"], EMPTY["title"]])
    assert {each["verification"] for each in again.data["findings"]} == {"confirmed"}


def test_a_401_is_sent_once_and_earlier_findings_stay(shop, model):
    shop.review()
    model.script, asked = (lambda request: Status(401)), len(model.requests)
    ran = shop.write({"new.txt": "1\n"}).review("--fresh")
    assert (ran.data["outcome"], len(ran.titles), len(shop.findings().titles)) == ("failed", 2, 2)
    assert len(model.requests) - asked <= 2


@pytest.mark.parametrize("provider", ["claude", "codex", "api"])
def test_a_busy_service_is_waited_for_as_it_asks_and_the_wait_is_shown(shop, model):
    healthy, refused = model.script, []

    def script(request):
        if not refused:
            refused.append(time.monotonic())
            return Status(429, headers={"Retry-After": "1"})
        return healthy(request)

    model.script = script
    ran = shop.review("--verbose", "--depth", "fast")
    assert ran.data["outcome"] == "complete" and "waiting: " in ran.stderr
    assert model.requests[1].time - refused[0] >= 1


def test_a_deadline_ends_the_run_and_keeps_what_was_validated(shop, model):
    model.script.roles["security"] = Status(400, "No.")
    shop.review()
    model.script.roles["security"] = Stall()
    ran = shop.review(env={"REVIEW_LSP_DEADLINE_SECONDS": "2"})
    assert (ran.data["outcome"], len(ran.titles)) == ("partial", 2) and "deadline of 2 s" in ran.stderr
