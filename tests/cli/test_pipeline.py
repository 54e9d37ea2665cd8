"""Each stage changes the result."""

import re

import pytest

from tests.support.model import Answer, Calls, Prose, Status
from tests.support.reviewer import Reviewer, candidate_of, finding, rivals_of, role_of, verdict
from tests.support.shop import CALLER, DISCOUNT, EMPTY

PRICES = "shop/prices.py"


def roles(model):
    return sorted(role_of(request) for request in model.requests if request.turn == 0)


def same_as(title):
    return lambda request: verdict(same_as=rivals_of(request).get(title))


@pytest.mark.parametrize("provider", ["claude", "codex", "api", "api-chat"])
def test_every_provider_gives_the_same_findings(shop, model):
    invented = finding(PRICES, 2, "prices.pop()", "Quotes code that is not there")
    wrong = finding(PRICES, 1, "def average(prices):", "Shadows a built-in")
    reworded = finding(PRICES, 2, "return sum(prices) / len(prices)", "ZeroDivisionError without orders", priority=1)

    def bugs(request):
        if not request.results:
            return Calls([("grep", {"pattern": r"average\("}), ("read", {"path": "shop/report.py"})])
        assert all(seen in str(request.results) for seen in ("1  def average(prices):", "4  def summary(orders):"))
        return [EMPTY, invented, wrong, DISCOUNT, reworded]

    verdicts = {wrong["title"]: verdict("refuted", "It is no built-in."), reworded["title"]: same_as(EMPTY["title"])}
    model.script = Reviewer(bugs=bugs, security=[DISCOUNT | {"title": DISCOUNT["title"].upper()}], verdicts=verdicts)
    ran = shop.review()

    assert [(f["id"], f["line"], f["priority"], f["title"].capitalize()) for f in ran.data["findings"]] == [
        ("e657d177", 2, 1, EMPTY["title"]),
        ("37f06553", 6, 1, DISCOUNT["title"]),
    ]
    assert ran.data["outcome"] == "complete"
    log = shop.run("log").stdout
    assert "its quote is not in the file" in log and "It is no built-in." in log and 'grep(pattern="average' in log
    assert all(part in log for part in model.requests[0].prompt.split("\n") if "prices" in part)


def test_all_agents_share_one_prefix_and_validators_get_what_the_finder_read(shop, model):
    def bugs(request):
        return [EMPTY] if request.results else Calls([("read", {"path": "notes.txt"})])

    model.script = Reviewer(bugs=bugs)
    shop.write({"notes.txt": "Only a look-up shows this.\n"}).git("add", "notes.txt")
    shop.git("commit", "--message", "Add notes")
    shop.review("--focus", "rounding of {{ cents }}")
    first = [request for request in model.requests if request.turn == 0]

    assert len({(r.system, str(r.body["tools"]), r.prompt.partition("rounding of {{ cents }}")[0]) for r in first}) == 1
    assert all("rounding of {{ cents }}" in request.prompt for request in first)
    assert {*first[0].tools} == {"read", "grep", "list", "history"}
    assert ["Only a look-up shows" in r.prompt for r in first] == [role_of(r) == "validator" for r in first]
    assert all("4  def summary(orders):" in request.prompt for request in first)  # the caller, given up front


@pytest.mark.parametrize(
    ("depth", "expected"),
    [
        ("fast", ["bugs"]),
        ("standard", ["bugs", "guidelines", "security", "validator", "validator"]),
        ("deep", ["bugs", "guidelines", "quality", "second look", "security", "validator", "validator"]),
    ],
)
def test_depth_chooses_the_agents(shop, model, depth, expected):
    shop.write({"REVIEW.md": "Prices are whole cents.\n"})
    ran = shop.review("--depth", depth, env={"REVIEW_LSP_UTILITY_MODEL": "claude-haiku-5-5"})

    assert roles(model) == expected
    assert {f["verification"] for f in ran.data["findings"]} == {"unverified" if depth == "fast" else "confirmed"}
    on_utility = [role_of(request) for request in model.requests if "haiku" in request.model]
    assert on_utility == (["guidelines"] if depth == "standard" else [])


def test_a_validator_corrects_doubts_and_judges_the_fix(shop, model):
    unfounded = finding(PRICES, 5, "def discounted(cents, percent):", "Takes percent as a fraction")
    invented = {"file": PRICES, "line": 1, "quote": "assert prices"}
    model.script.findings.append(unfounded)
    model.script.verdicts = {
        DISCOUNT["title"]: verdict(priority=3, description="Shorter.", fix_ok=False, evidence=[invented, CALLER]),
        EMPTY["title"]: verdict("uncertain"),
        unfounded["title"]: verdict("refuted", evidence=[invented]),
    }
    ran = shop.review()

    (shown,) = ran.data["findings"]
    assert (shown["priority"], shown["description"], shown["fix"], len(shown["evidence"])) == (3, "Shorter.", None, 1)
    assert (ran.status, ran.data["summary"]["uncertain"]) == (0, 2)
    assert len(shop.run("findings", "--show-uncertain", "--format", "json").titles) == 3


def test_two_faults_on_a_line_a_broken_caller_and_an_older_bug_all_show(shop, model):
    twin = DISCOUNT | {"title": "Rounds down", "priority": 2}
    caller = finding(**CALLER, title="Now crashes without orders")
    older = finding(PRICES, 1, "def average(prices):", "Iterates twice", pre_existing=True)
    model.script = Reviewer(bugs=[older, twin, caller, DISCOUNT])
    found = shop.review().data["findings"]

    assert [(f["severity"], f["file"], f["line"]) for f in found] == [
        ("important", PRICES, 6),
        ("important", "shop/report.py", 5),
        ("nit", PRICES, 6),
        ("pre_existing", PRICES, 1),
    ]


def test_one_fault_that_two_finders_quote_on_different_lines_is_one_finding(shop, model):
    elsewhere = finding(PRICES, 5, "def discounted(cents, percent):", "Returns the discount")
    model.script = Reviewer(DISCOUNT, verdicts={elsewhere["title"]: same_as(DISCOUNT["title"])})
    shop.review()
    model.script.roles["security"] = [elsewhere]
    (found,) = shop.write({PRICES: shop.read(PRICES) + "# End.\n"}).review().data["findings"]
    assert found["title"] == DISCOUNT["title"]

    shop.run("dismiss", found["id"])
    assert shop.write({"notes.txt": "1\n"}).review().titles == []


def test_one_failed_finder_leaves_the_others_findings_and_names_what_was_missed(shop, model):
    model.script.roles["security"] = Prose("Looks good to me!")
    ran = shop.review()

    assert (ran.status, ran.data["outcome"], len(ran.titles)) == (3, "partial", 2)
    assert "Not reviewed for security, quality: 1 file." in ran.data["message"] and "prose" in ran.data["message"]
    assert ran.files[PRICES][0] == "failed"
    assert roles(model).count("security") == 2


def test_a_malformed_finding_is_asked_for_again_and_its_siblings_stand(shop, model):
    def bugs(request):
        return [EMPTY, DISCOUNT] if "finding 2: `priority`" in request.prompt else [EMPTY, DISCOUNT | {"priority": 9}]

    model.script = Reviewer(bugs=bugs)
    ran = shop.review()
    assert (ran.data["outcome"], len(ran.titles), roles(model).count("validator")) == ("complete", 2, 2)

    model.script = Reviewer(bugs=["nonsense", EMPTY])
    ran = shop.review("--fresh", "--depth", "fast")
    assert ran.data["outcome"] == "partial" and EMPTY["title"] in ran.titles


def test_a_failed_validator_leaves_its_finding_unverified(shop, model):
    model.script.verdicts[DISCOUNT["title"]] = Answer({"findings": []})
    ran = shop.review()
    assert [f["verification"] for f in ran.data["findings"]] == ["unverified", "confirmed"]
    assert (ran.status, ran.data["outcome"]) == (3, "partial")


def test_the_tool_budget_counts_calls_and_stops_an_agent_that_ignores_it(shop, model):
    reads = Calls([("read", {"path": PRICES, "first": line}) for line in range(1, 11)])
    model.script = Reviewer(bugs=lambda request: [EMPTY] if request.results else reads)
    assert shop.review("--depth", "fast").data["outcome"] == "complete"
    assert sum("budget is spent" in result for result in model.requests[-1].results) == 2

    model.script, asked = Reviewer(bugs=reads), len(model.requests)
    ran = shop.review("--depth", "fast", "--fresh")
    assert ran.data["outcome"] == "failed" and "past its budget" in ran.stderr
    assert len(model.requests) - asked <= 4


@pytest.mark.parametrize("provider", ["api"])  # which keeps the results in the order of the calls
def test_the_tools_answer_from_both_sides_and_say_when_they_cut(shop, model):
    shop.write({"long.txt": "".join(f"needle {number} {'x' * 80}\n" for number in range(2_000))})
    calls = [
        ("read", {"path": PRICES, "first": 2, "last": 2, "side": "old"}),
        ("grep", {"pattern": "if not", "side": "old", "path": "shop"}),
        ("list", {"path": "."}),
        ("history", {"path": PRICES, "first": 6, "last": 6}),
        ("read", {"path": "long.txt", "last": 2_000}),
        ("grep", {"pattern": "needle"}),
        ("grep", {"pattern": "("}),
        ("read", {"path": "nowhere.py"}),
    ]
    model.script = Reviewer(bugs=lambda request: [] if request.results else Calls(calls))
    shop.review("shop", "--depth", "fast")
    old, found, listed, history, long, many, wrong, absent = model.requests[-1].results

    assert (old, listed) == ("2      if not prices:", "long.txt\nshop/")
    assert found.startswith(f'=== "{PRICES}"\n1  def average(prices):\n2      if not prices:\n3          return 0')
    assert re.fullmatch(r"\w{7,} \d{4}-\d\d-\d\d Change", history)
    assert "[Cut here" in long and len(long) < 17_000 and "only the first 100" in many
    assert wrong.startswith("That failed") and absent == "Not available: no such file."


def large_change(repo, files, lines):
    return repo.write(
        {
            f"part{n % 7}/file{n}.txt": "".join(f"mark-{n}-{line} of the text\n" for line in range(lines))
            for n in range(files)
        }
    )


def marks_read(model, role="bugs"):
    prompts = (request.prompt for request in model.requests if role_of(request) == role)
    return sorted(mark for prompt in prompts for mark in re.findall(r"\+ (mark-\d+-\d+)", prompt))


@pytest.mark.parametrize("provider", ["api"])
@pytest.mark.parametrize(("files", "lines"), [(150, 67), (1, 4_000)])
def test_a_large_change_is_sharded_with_nothing_cut_off(repo, model, files, lines):
    last = f"part{(files - 1) % 7}/file{files - 1}.txt"
    planted = finding(last, lines, f"mark-{files - 1}-{lines - 1} of", "At the very end")
    model.script = Reviewer(bugs=lambda request: [planted] if planted["quote"] in request.prompt else [])
    ran = large_change(repo, files, lines).review(env={"REVIEW_LSP_CONTEXT_TOKENS": "16000"})

    assert (ran.data["outcome"], ran.places, len(ran.files)) == ("complete", [(last, lines)], files)
    expected = sorted(f"mark-{n}-{line}" for n in range(files) for line in range(lines))
    assert marks_read(model) == marks_read(model, "security") == expected
    assert max(len(request.system + request.prompt) for request in model.requests) < 16_000 * 2
    assert all("<outline-" in request.prompt for request in model.requests)


@pytest.mark.parametrize("provider", ["api"])
def test_on_overflow_the_shard_is_split(repo, model):
    fits = []

    def bugs(request):
        if len(request.prompt) > 12_000:
            return Status.overflow()
        fits.extend(re.findall(r"\+ (mark-\d+-\d+)", request.prompt))
        return []

    model.script = Reviewer(bugs=bugs)
    assert large_change(repo, 2, 500).review("--depth", "fast").data["outcome"] == "complete"
    assert len(fits) == len(set(fits)) == 1_000


def test_a_costly_change_is_refused_with_its_estimate_and_a_dry_run_sends_nothing(repo, model):
    large_change(repo, 100, 2_000)
    refused = repo.review()
    assert refused.status == 2 and re.search(
        r"100 files would take about \$\d+\.\d\d .* Nothing was sent", refused.stderr
    )

    dry = repo.run("review", "--dry-run", "part1/file1.txt")
    assert dry.status == 0 and not model.requests
    for shown in (
        "You are a finder",
        "2000+ mark-1-1999",
        '"answer"',
        "to review part1/file1.txt",
        "would take about $",
    ):
        assert shown in dry.stdout


def test_max_cost_ends_the_run_as_partial_and_the_next_goes_on(shop, model):
    ran = shop.review("--max-cost", "0.0001", env={"REVIEW_LSP_CONCURRENCY": "1"})
    assert (ran.status, ran.data["outcome"], roles(model)) == (3, "partial", ["bugs"])
    assert [f["verification"] for f in ran.data["findings"]] == ["unverified"] * 2 and "cost limit" in ran.stderr

    assert [f["verification"] for f in shop.review().data["findings"]] == ["confirmed"] * 2
    assert roles(model) == ["bugs", "security", "validator", "validator"]
    assert {candidate_of(r) for r in model.requests if role_of(r) == "validator"} == {EMPTY["title"], DISCOUNT["title"]}


@pytest.mark.parametrize("provider", ["api-chat"])
def test_an_unknown_price_is_never_shown_as_free(shop):
    assert shop.review().data["usage"]["cost_usd"] is None
    assert "Set `price_input`" in shop.review("--fresh", "--max-cost", "1").stderr
