"""What people have said about a request, as plain text."""

import re
from concurrent.futures import ThreadPoolExecutor

from review_lsp.hosts.host import Comment, Details, Host
from review_lsp.hosts.tool import RefusedError

_MOST_ISSUES = 10
# The page does not show these, so nobody has read them there: a template's hints, or a bot's state.
_HIDDEN = re.compile(r"^ {0,3}<!--.*?(?:-->|\Z)", re.DOTALL | re.MULTILINE)


def intent_of(host: Host, request: Details) -> tuple[str, tuple[str, ...]]:
    """The text, and notes on what is missing from it."""
    description, notes = _visible(request.description), []
    parts = [f"Title: {request.title}\nAuthor: {request.author}", description and f"Description:\n{description}"]
    with ThreadPoolExecutor(4) as pool:
        reading = pool.submit(host.comments, request)
        parts += pool.map(lambda number: _issue(host, number), _linked(request, f"{request.title}\n{description}"))
        try:
            parts += map(_comment, sorted(reading.result(), key=lambda comment: comment.time))
        except RefusedError as error:
            notes.append(f"The discussion could not be read: {error}")
    return "\n\n".join(filter(None, parts)), tuple(notes)


def _linked(request: Details, text: str) -> list[int]:
    """Only this repository's. A stranger could name any other that the user's token can read."""
    url, project = re.escape(request.project_url), re.escape(request.project)
    link = rf"(?:(?<![\w&/.-])(?:{project})?#|{url}(?:/-)?/(?:issues|work_items)/)([1-9]\d{{0,9}})\b"
    return list(dict.fromkeys(map(int, re.findall(link, text, re.IGNORECASE | re.ASCII))))[:_MOST_ISSUES]


def _issue(host: Host, number: int) -> str:
    try:
        issue = host.issue(number)
    except RefusedError:  # not every "#123" is an issue
        return ""
    return f"Linked issue #{number}: {issue.title}\n{_visible(issue.description)}".strip() if issue else ""


def _comment(comment: Comment) -> str:
    text = _visible(comment.text)
    return text and f"Comment by {', '.join(filter(None, (comment.author, comment.remark)))}:\n{text}"


def _visible(text: str) -> str:
    return _HIDDEN.sub("", text.replace("\r\n", "\n")).strip()
