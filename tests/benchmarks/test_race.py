import pytest

from benchmarks.race.cache import Cache, Split, boundaries
from benchmarks.race.calls import Call, floor
from benchmarks.race.heat import run_heat, wrongly_published
from benchmarks.race.ours import Ours
from benchmarks.race.prompt import Prompt
from benchmarks.race.record import Record

SOURCE = """\
def total(prices, discount):
    if not prices:
        return 0
    whole = sum(prices) - discount
    if not prices:
        return 0
"""


def request(*texts, model="sonnet", system="s" * 100):
    """A text that ends in `*` has a cache mark."""
    blocks = [{"type": "text", "text": t.rstrip("*"), "cache_control": t.endswith("*") or None} for t in texts]
    return boundaries({"model": model, "system": system, "messages": [{"role": "user", "content": blocks}]})


def test_a_marked_prefix_is_readable_from_the_first_byte_by_the_same_model():
    cache = Cache()
    assert cache.read(request("diff*", "a"), now=0) == Split(uncached=1, written=104, read=0)
    cache.write(request("diff*", "a"), readable_at=2)
    assert cache.read(request("diff*", "b"), now=1.9).read == 0
    assert cache.read(request("diff*", "bb*"), now=2) == Split(uncached=0, written=2, read=104)
    assert cache.read(request("diff*", model="haiku"), now=3).read == 0
    assert cache.read(request("diff*", system="another"), now=3).read == 0
    assert cache.read(request("diff", "b"), now=3) == Split(uncached=105, written=0, read=0)


@pytest.mark.parametrize(("later_blocks", "read"), [(20, 104), (21, 0)])
def test_a_mark_looks_twenty_blocks_back(later_blocks, read):
    cache = Cache()
    cache.write(request("diff*"), readable_at=0)
    assert cache.read(request("diff", *["x"] * (later_blocks - 1), "x*"), now=1).read == read


@pytest.mark.parametrize(("model", "seconds", "cost"), [("sonnet", 6, 25_300), ("haiku", 4.5, 25_300 / 3)])
def test_pace_and_cost(model, seconds, cost):
    call = Call("finder", "", model, 0, 0, Split(uncached=40_000, written=40_000, read=64_000), output=960)
    assert (call.latency, call.seconds, call.cost) == (3, seconds, pytest.approx(cost))


def test_the_floor_has_no_gaps_and_overlaps_what_was_streamed():
    finder = Call("finder", "", "sonnet", 0, start=5, input=Split(0, 0, 0), output=1_280)
    validator = Call("validator", "", "sonnet", 0, 20, Split(0, 0, 0), 960, after=[(finder, finder.seconds_until(320))])
    assert (floor([finder]), floor([finder, validator])) == (5, 6)


@pytest.mark.parametrize("margin", ["{0}+ ", "{0}   , {0}   : ", "", "shop.py:{0}:"])
def test_lines_are_found_in_a_prompt_whatever_their_margin(margin):
    lines = SOURCE.splitlines()
    shown = "\n".join(margin.format(number) + line for number, line in enumerate(lines[:3], 1))
    prompt = Prompt(f"shop.py\n{shown}\nThat is all.")
    assert prompt.shows("shop.py", lines, 1, 3)
    assert not prompt.shows("shop.py", lines, 1, 4)
    assert not prompt.shows("shop.py", lines, 5, 6)  # the same words, from another place
    assert not prompt.shows("other.py", lines, 1, 3)


def test_a_record_is_played_to_the_real_command(repo, monkeypatch):
    monkeypatch.setattr(Call, "seconds_until", lambda call, characters: 0)
    notes = "Prices are whole cents.\n"
    repo.change({"shop.py": "", "notes.txt": notes}, {"shop.py": SOURCE})
    read, place = {"tool": "read", "first": 1, "last": 6}, {"file": "shop.py", "line": 4, "end_line": 4}
    trace = {
        "lookups": [
            {"id": 1, "round": 1, **read, "path": "shop.py", "used": [["shop.py", 1, 6]]},
            {"id": 2, "round": 2, **read, "path": "notes.txt", "used": [["notes.txt", 1, 1]]},
        ],
        "findings": [{**place, "title": "Negative", "description": "Too low.", "reasoning": "No guard.", "needs": [1]}],
        "dropped": [{**place, "title": "Rounding", "why": "They are cents.", "needs": [1]}],
    }
    record = Record(trace, repo.root)
    heat = run_heat("shop", record, Ours("api"))
    assert (heat.faults, heat.notes) == ([], [])
    assert {tuple(call["lookups"]) for call in heat.timeline if "finder" in call["role"]} == {(2,), ()}
    assert wrongly_published(record.candidates, ["Rounding"]) == [
        "lost a finding: Negative",
        "kept the false candidate: Rounding",
    ]
