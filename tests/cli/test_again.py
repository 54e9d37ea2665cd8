"""Reviewing again: findings settle, and only what changed is paid for."""

import pytest

from tests.support.model import Calls, Status
from tests.support.reviewer import Reviewer, candidate_of, finding, rivals_of, role_of, verdict
from tests.support.shop import BEFORE, CALLER, DISCOUNT, EMPTY

PRICES = "shop/prices.py"


def ids(ran):
    return {each["title"]: each["id"] for each in ran.data["findings"]}


def spent(model):
    """The roles that were called since the last time of asking."""
    roles = sorted(role_of(request) for request in model.requests if request.turn == 0)
    model.requests.clear()
    return roles


def test_with_nothing_changed_no_model_is_called(shop, model):
    first, _ = shop.review(), spent(model)
    again = shop.review()
    assert (ids(again), spent(model), again.data["usage"]["calls"], again.status) == (ids(first), [], 0, 1)
    assert "Since the last review: 0 new, 2 still open, 0 fixed." in shop.run("review").stdout
    assert "You are a finder" in shop.run("log").stdout

    shop.git("add", "--all")
    assert (ids(shop.review("--staged")), spent(model)) == (ids(first), [])


def test_a_finding_leaves_when_it_is_fixed_and_not_when_a_model_forgets_it(shop, model):
    first = shop.review()
    shop.edit(PRICES, "cents * percent // 100", "(100 - percent) * cents // 100")
    model.script = Reviewer(verdicts={DISCOUNT["title"]: verdict("refuted", "It is mended.")})
    again = shop.review()

    assert ids(again) == {EMPTY["title"]: ids(first)[EMPTY["title"]]}
    assert [each["title"] for each in again.data["fixed"]] == [DISCOUNT["title"]]
    shop.edit(PRICES, "(100 - percent) * cents // 100", "cents * percent // 100")
    assert ids(shop.findings()) == ids(first)


def test_an_edit_that_does_not_mend_a_fault_keeps_its_id(shop, model):
    first = shop.review()
    shop.edit(PRICES, "cents * percent // 100", "percent * cents // 100")
    assert [each["stale"] for each in shop.findings().data["findings"]] == [True, False]

    reworded = finding(PRICES, 6, "return percent * cents // 100", "Returns the amount taken off")
    model.script = Reviewer(
        reworded, verdicts={reworded["title"]: lambda r: verdict(same_as=rivals_of(r)[DISCOUNT["title"]])}
    )
    again = shop.review()
    assert list(ids(again).values()) == list(ids(first).values())
    assert not any(each["stale"] or each["new"] for each in again.data["findings"])


def test_a_guard_in_another_file_clears_a_finding_and_its_removal_brings_it_back(shop, model):
    def validator(request):
        if not request.results:
            return Calls([("grep", {"pattern": "check_input"})])
        return verdict() if "No matches" in request.results[0] else verdict("refuted", "It is guarded.")

    model.script.verdicts[EMPTY["title"]] = validator
    first, _ = shop.review(), spent(model)
    shop.write({"shop/guard.py": "def check_input(): ...\n"})

    assert shop.review().titles == [DISCOUNT["title"]]
    assert [candidate_of(r) for r in model.requests if role_of(r) == "validator" and not r.turn] == [EMPTY["title"]]
    shop.write({"shop/guard.py": None})
    assert ids(shop.review()) == ids(first)


def test_a_changed_caller_has_the_finding_judged_again(shop, model):
    model.script.verdicts = {}
    shop.review(), spent(model)
    shop.edit("shop/report.py", "    return average", "    assert orders\n    return average")
    model.script.verdicts = {EMPTY["title"]: verdict("refuted")}
    assert (shop.review().titles, spent(model)) == ([DISCOUNT["title"]], ["bugs", "security", "validator"])


def test_a_reverted_file_counts_as_changed(shop, model):
    shop.write({"shop/tax.js": "export const RATE = 20;\n", "shop/total.js": "use(RATE);\n"})
    shop.review(), spent(model)
    shop.write({"shop/tax.js": None})
    broken = finding("shop/total.js", 1, "use(RATE);", "RATE no longer exists")
    model.script.roles["bugs"] = lambda request: (
        [broken] if "UNDONE" in request.prompt and "RATE = 20" in request.prompt else []
    )

    assert broken["title"] in shop.review().titles
    spent(model)
    assert broken["title"] in shop.review().titles and spent(model) == []


def test_one_edit_in_a_large_change_costs_under_a_tenth(repo, model):
    def body(n):
        return "".join(f"export const value_{n}_{line} = compute({line}, options);\n" for line in range(200))

    repo.write({f"src/m{n}.js": body(n) for n in range(20)})
    model.script = Reviewer(
        *(finding(f"src/m{n}.js", 8, f"value_{n}_7 = compute(7,", f"Fault {n}") for n in (2, 9, 15))
    )
    first = repo.review()
    repo.edit("src/m9.js", "compute(150,", "compute(151,")
    again = repo.review()

    def tokens(ran):
        return ran.data["usage"]["input_tokens"] + ran.data["usage"]["output_tokens"]

    assert ids(again) == ids(first) and len(ids(first)) == 3
    assert tokens(again) < tokens(first) / 10


def test_a_rule_a_model_and_a_depth_invalidate_what_they_affect(shop, model):
    shop.write({"web/a.js": "let a;\n"})
    shop.review(), spent(model)
    shop.write({"web/REVIEW.md": "Use const.\n"})
    shop.review()
    assert not any(f'=== "{PRICES}"' in request.prompt for request in model.requests)
    assert spent(model) == ["bugs", "guidelines", "security"]

    shop.review(env={"REVIEW_LSP_UTILITY_MODEL": "claude-haiku-5-5"})
    assert spent(model) == ["guidelines"]
    shop.review("--model", "claude-opus-5-6")
    assert spent(model) == ["bugs", "guidelines", "security", "validator", "validator"]
    assert {each["verification"] for each in shop.review("--depth", "fast").data["findings"]} == {"confirmed"}
    assert spent(model) == ["bugs"]


def test_a_failed_run_resumes_from_what_it_finished(shop, model):
    model.script.roles["security"] = Status(400, "No.")
    assert shop.review().data["outcome"] == "partial"
    spent(model)
    del model.script.roles["security"]
    assert (shop.review().data["outcome"], spent(model)) == ("complete", ["security"])


def test_a_commit_an_amend_a_rename_and_a_rebase_keep_findings(shop, model):
    first = shop.review().data["findings"]

    def kept(ran):
        return [(f["id"], f["severity"]) for f in ran.data["findings"]] == [(f["id"], f["severity"]) for f in first]

    shop.git("switch", "--create", "work")
    shop.commit()
    shop.git("mv", PRICES, "shop/money.py")
    shop.git("commit", "--amend", "--no-edit")
    assert kept(shop.findings()) and {file for file, _ in shop.findings().places} == {"shop/money.py"}

    shop.git("switch", "main")
    assert shop.findings().titles in ([], [EMPTY["title"]])
    shop.commit({"other.txt": "1\n"})
    shop.git("rebase", "main", "work")
    shop.write({"notes.txt": "1\n"})
    model.script = Reviewer()
    assert kept(shop.review()) and shop.review().places == [("shop/money.py", 6), ("shop/money.py", 2)]


def test_a_review_on_another_branch_does_not_forget_this_ones_findings(shop, model):
    model.script = Reviewer(DISCOUNT)
    first = shop.review()
    shop.git("stash")
    assert shop.write({"notes.txt": "1\n"}).review().titles == []
    shop.git("stash", "pop")
    assert ids(shop.findings()) == ids(first)


@pytest.mark.parametrize("depth", ["standard", "fast"])
def test_a_dismissal_holds_through_rewording_and_covers_no_other_fault(shop, model, depth):
    name = ids(shop.review("--depth", depth))[DISCOUNT["title"]]
    assert shop.run("dismiss", name[:5], "--reason", "percent is what is paid").status == 0
    assert "percent is what is paid" in shop.run("findings", "--dismissed").stdout
    shop.edit(PRICES, "def average", "import math\n\n\ndef average")

    reworded = DISCOUNT | {"title": "Inverts the percentage", "same_as": name}
    other = DISCOUNT | {"title": "Rounds toward the shop", "priority": 2}
    model.script = Reviewer(reworded, other, verdicts={reworded["title"]: verdict(same_as=name)})
    model.requests.clear()
    ran = shop.review("--fresh", "--depth", depth)

    assert (ran.titles, ran.data["summary"]["dismissed"], ran.status) == ([other["title"]], 1, 0)
    assert "dismissed: percent is what is paid" in model.requests[0].prompt
    shop.run("dismiss", name, "--undo")
    assert name in ids(shop.findings()).values()


def test_a_dismissal_follows_its_code_to_another_file_but_not_through_a_rewrite(shop, model):
    model.script = Reviewer(DISCOUNT)
    shop.run("dismiss", ids(shop.review())[DISCOUNT["title"]])
    shop.write({PRICES: BEFORE[PRICES], "shop/sale.py": f"def sale(cents, percent):\n{DISCOUNT['quote']}\n"})
    model.script = Reviewer(DISCOUNT | {"file": "shop/sale.py", "line": 2})
    assert (shop.review().titles, shop.findings().data["summary"]["dismissed"]) == ([], 1)

    shop.edit("shop/sale.py", "// 100", "// 10")
    model.script = Reviewer(finding("shop/sale.py", 2, "cents * percent // 10", DISCOUNT["title"]))
    assert shop.review().titles == [DISCOUNT["title"]]


def test_ask_answers_with_checked_citations(shop, model):
    name = ids(shop.review())[EMPTY["title"]]
    invented = {"file": PRICES, "line": 1, "quote": "never_written()"}
    model.script.roles["question"] = {"reasoning": "From `summary`, on a quiet day.", "evidence": [CALLER, invented]}
    ran = shop.run("ask", name, "Who passes an empty list?")

    assert ran.stdout.startswith("From `summary`, on a quiet day.\n  see shop/report.py:5 ")
    assert "never_written" not in ran.stdout and "Who passes an empty list?" in model.requests[-1].prompt
    assert "**You asked:** Who passes an empty list?" in shop.run("findings", "--format", "markdown").stdout
    assert shop.run("ask", "ffffffff", "Why?").status == 2
