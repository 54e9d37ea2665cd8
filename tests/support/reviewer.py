"""What the model says, by role, so that a scenario is a few lines."""

import re

from tests.support.model import Answer

_ROLES = {
    "You are a validator.": "validator",
    "You answer the user's question": "question",
    "You summarise what people have said": "summary",
    "This is a test of the connection.": "probe",
    "Bugs that a first reading misses.": "second look",
    "Bugs and regressions.": "bugs",
    "Security and races.": "security",
    "Quality and reuse.": "quality",
    "The project's rules.": "guidelines",
}


def role_of(request):
    """A finder with several lenses goes by its first."""
    return next(
        role for words, role in _ROLES.items() if f"\n{words}" in f"\n{request.prompt}" or words in request.prompt
    )


def candidate_of(request):
    """The title of the candidate that a validator is given."""
    return re.search(r"<candidate-\w+>\n(.*) \(priority \d", request.prompt)[1]


def rivals_of(request):
    """The ids of the known findings that an agent is shown, by title."""
    return {
        title: name for name, title in re.findall(r"^id (\w+) .*?\((?:open|dismissed.*?)\) (.*)$", request.prompt, re.M)
    }


def finding(file, line, quote, title, priority=1, **more):
    description = f"{title}, whenever this line runs."
    told = {"file": file, "line": line, "end_line": line + quote.count("\n"), "quote": quote, "priority": priority}
    return told | {"pre_existing": False, "confidence": 0.9, "title": title, "description": description} | more


def verdict(word="confirmed", reasoning="Nothing upstream prevents it.", **more):
    return {"verdict": word, "reasoning": reasoning, "evidence": [], "same_as": None} | more


class Reviewer:
    """A script for `ScriptedModel`.

    The bug finder reports those of `findings` whose file is in its diff; validators confirm. `verdicts` answers for a
    candidate by its title, and a keyword for a role. Each is an answer, a reply, or a function of the request.
    """

    def __init__(self, *findings, verdicts=None, **roles):
        self.findings, self.verdicts, self.roles = list(findings), verdicts or {}, roles

    def __call__(self, request):
        role = role_of(request)
        said = self.roles.get(role.replace(" ", "_"))
        if role == "validator":
            said = self.verdicts.get(candidate_of(request), said)
        if callable(said):
            said = said(request)
        if said is None:
            said = self._usual(role, request)
        if isinstance(said, list):
            said = {"findings": said}
        return Answer(said) if isinstance(said, dict) else said

    def _usual(self, role, request):
        if role in ("validator", "question", "summary", "probe"):
            return verdict()
        diff = re.search(r"<(diff-\w+)>.*</\1>", request.prompt, re.S)
        return [each for each in self.findings if role == "bugs" and diff and f'=== "{each["file"]}"' in diff[0]]
