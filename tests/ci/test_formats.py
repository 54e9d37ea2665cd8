"""SARIF and GitHub's annotations, read as their consumers read them."""

import re
import shutil
from urllib.parse import unquote

from tests.support.reviewer import Reviewer, finding, verdict

NAME = "a b,c%0A#é.js"
TITLE = "Uses [x](1), {0} and a::b at 100%"
TEXT = "First.\n::error::forged\n##[error]forged"


def annotations(output):
    """As the runner parses workflow commands: the level, the properties and the message."""

    def unescaped(text, codes):
        return re.sub(f"%({codes})", lambda found: chr(int(found[1], 16)), text)

    assert "##[" not in output
    commands = (re.fullmatch(r"\s*::(\S+?)(?: (.*?))?::(.*)", line) for line in output.splitlines())
    return [
        (
            level,
            {key: unescaped(value, "0D|0A|3A|2C|25") for key, value in (p.split("=", 1) for p in listed.split(","))},
            unescaped(message, "0D|0A|25"),
        )
        for level, listed, message in (command.groups("") for command in commands if command)
    ]


def test_a_model_s_words_stay_text_in_both_formats(repo, model):
    repo.change({NAME: "let a;\n", "use.js": "use(a);\n"}, {NAME: "let a;\n/* 🙂 */ eval(a);\n"})
    evidence = [{"file": "use.js", "line": 1, "quote": "use(a);"}]
    model.script = Reviewer(finding(NAME, 2, "eval(a);", TITLE, description=TEXT), validator=verdict(evidence=evidence))

    (level, where, message), summary = annotations(repo.run("review", "--format", "github").stdout)
    assert (level, where) == ("error", {"file": NAME, "line": "2", "endLine": "2", "title": TITLE})
    assert "::error::forged" in message and summary[0] == "notice"

    sarif = repo.run("findings", "--format", "sarif")
    (run,) = sarif.data["runs"]
    (result,) = run["results"]
    assert "##[" not in sarif.stdout
    assert result["message"]["text"].startswith(r"Uses \[x\](1), {{0}} and a::b at 100%.")
    assert result["message"]["text"].endswith("Evidence: [use.js:1](1).")
    assert [related["id"] for related in result["relatedLocations"]] == [1]
    place = result["locations"][0]["physicalLocation"]
    assert re.fullmatch(r"[\w%.]+", uri := place["artifactLocation"]["uri"], re.ASCII) and unquote(uri) == NAME
    assert place["region"] == {"startLine": 2, "endLine": 2, "startColumn": 9, "endColumn": 17}
    # Code scanning requires these of a rule, which SARIF does not.
    rule = run["tool"]["driver"]["rules"][result["ruleIndex"]]
    assert rule["id"] == result["ruleId"]
    assert all(rule[key]["text"] for key in ("shortDescription", "fullDescription", "help"))


def test_a_fingerprint_survives_moved_lines_and_a_new_clone(repo):
    def result(text):
        shutil.rmtree(repo.root / ".git" / "review-lsp", ignore_errors=True)
        ran = repo.write({"a.py": text}).run("review", "--provider", "checks", "--format", "sarif")
        (only,) = ran.data["runs"][0]["results"]
        return only["partialFingerprints"]

    assert result("print(missing)\n") == result("import os\nprint(missing)\n") != result("print(other)\n")


def test_a_failure_never_looks_clean(repo):
    (run,) = repo.run("review", "--base", "nowhere", "--format", "sarif").data["runs"]
    assert "results" not in run
    assert run["invocations"][0]["executionSuccessful"] is False

    # With no model set up the review is incomplete, and the runner keeps only ten errors.
    output = repo.write({"a.py": "".join(f"name_{n}\n" for n in range(12))}).run("review", "--format", "github").stdout
    errors = [message for level, _, message in annotations(output) if level == "error"]
    assert len(errors) == 10 and errors[-1].startswith("Review incomplete") and "3 more findings" in errors[-1]
    assert "a.py:12: Undefined name `name_11`" in output
