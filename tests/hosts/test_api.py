"""What the hosts say, and how they refuse, through the real `gh` and `glab`."""

import os
import tempfile
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import psutil
import pytest

from review_lsp import hosts
from review_lsp.core.errors import ReviewError, UsageError
from review_lsp.git.command import Processes
from review_lsp.git.repository import Repository
from review_lsp.hosts.address import Finder
from tests.hosts.conftest import AFTER, have_ended, leftovers, on_both, on_gitlab
from tests.hosts.forge import TOKEN
from tests.support.editor import until


@pytest.fixture
def fetch(user, monkeypatch):
    """Opens a request in this process, with the user's environment."""
    monkeypatch.setattr(tempfile, "tempdir", user.env["TMPDIR"])

    def opened(reference="7", diff_only=False, processes=None):
        with mock.patch.dict(os.environ, user.env, clear=True):
            local = Repository.containing(user.root)
            with hosts.open_request(reference, local, diff_only, processes or Processes()) as request:
                return request

    return opened


@on_both
def test_the_intent_has_the_whole_discussion_and_this_repository_s_issues(forge, author, fetch):
    forge.issues = {(forge.project, number): (f"Issue {number}", f"Text {number}") for number in (3, 4, 5, 6)}
    description = f"<!-- Closes #5 -->\r\nFixes #3, {forge.site()}/issues/4, not private/repo#6 or #999."
    comments = [("ann", "Is this set?", "app.py", 30), *(("bob", f"Remark {index}") for index in range(120))]
    forge.propose(author, AFTER, description=description, comments=comments)

    assert fetch().intent.split("\n\n") == [
        "Title: Simplify the prices\nAuthor: contributor",
        f"Description:\n{description.splitlines()[1]}",
        "Linked issue #3: Issue 3\nText 3",
        "Linked issue #4: Issue 4\nText 4",
        "Comment by ann, on app.py line 30:\nIs this set?",
        *(f"Comment by bob:\nRemark {index}" for index in range(120)),
    ]


@on_gitlab
def test_what_the_token_may_not_read_or_the_author_not_see(forge, author, fetch):
    forge.propose(author, AFTER, description="See #3.")
    forge.replies = {"/notes$": (403, {"message": "403 Forbidden"})}
    forge.replies["/issues/3$"] = (200, {"title": "An unfixed hole", "confidential": True})
    request = fetch()
    assert "hole" not in request.intent
    assert request.notes[0].startswith("The discussion could not be read")


@on_both
def test_each_refusal_is_one_line_with_its_remedy(forge, proposal, fetch):
    for reply, error, words in [
        ((401, {"message": "Bad credentials"}), UsageError, f"{forge.tool} auth login --hostname {forge.hostname}"),
        ((404, {"message": "404 Not found"}), UsageError, "Check the number or URL"),
        ((403, {"message": "API rate limit exceeded for user"}), ReviewError, "limiting your requests"),
        ((502, b"<h1>Bad gateway</h1>"), ReviewError, "HTTP 502. Try again later"),
        ((200, b"<h1>Sign in</h1>"), ReviewError, "did not answer with JSON"),
    ]:
        forge.replies["/7$"] = reply
        with pytest.raises(ReviewError, match=words) as raised:
            fetch(forge.url(7))
        assert (isinstance(raised.value, UsageError), "\n" in str(raised.value)) == (error is UsageError, False)


def test_a_commit_from_the_host_is_never_an_option(forge, proposal, fetch):
    forge.replies["/7$"] = lambda pull: pull | {"head": {"sha": "--upload-pack=false"}}
    with pytest.raises(ReviewError, match=r"unusable `head\.sha`"):
        fetch()


@on_both
def test_a_diff_that_does_not_name_every_file_is_refused(forge, author, fetch):
    forge.propose(author, AFTER | {"b.txt": "b\n"}, most_files=1)
    with pytest.raises(ReviewError, match="lists only 1 of this request's files"):
        fetch(forge.url(7), diff_only=True)


@on_both
def test_a_host_that_the_user_has_not_set_up_gets_no_token(forge, proposal, user, fetch):
    forge.sign_in(None)
    user.env.update(GH_ENTERPRISE_TOKEN=TOKEN, GITLAB_TOKEN=TOKEN)
    for reference in ("7", forge.url(7)):
        with pytest.raises(UsageError, match=f"signed in to {forge.hostname}"):
            fetch(reference)
    assert forge.asked == []


@pytest.mark.parametrize(
    ("remote", "reference", "meant"),
    [
        ("git@github.com:Acme/shop.js.git", "7", "gh github.com Acme/shop.js"),
        ("ssh://git@ssh.github.com:443/acme/shop/", "#7", "gh github.com acme/shop"),
        ("https://ci:secret@gitlab.com/a/b/c.git", "!7", "glab gitlab.com a/b/c"),
        ("short:a/b", "7", "glab gitlab.com a/b"),
        ("../local", "https://www.GitHub.com/acme/.github/pull/7/files#r1", "gh github.com acme/.github"),
        ("../local", "gitlab.com/a/pull/c/merge_requests/7.diff", "glab gitlab.com a/pull/c"),
        ("../local", "acme/shop#7", "gh github.com acme/shop"),
    ],
)
def test_the_public_hosts_are_known_without_asking(repo, remote, reference, meant):
    repo.git("remote", "add", "origin", remote)
    repo.git("config", "url.https://gitlab.com/.insteadOf", "short:")
    with mock.patch.dict(os.environ, repo.env, clear=True):
        host, number = Finder(Repository.containing(repo.root).open(), Processes()).request(reference)
    assert (f"{host.tool.name} {host.hostname} {host.project}", number) == (meant, 7)


def test_what_names_no_request(forge, user, fetch):
    for reference in ("--help", "-1", "0", "main", forge.site(), forge.url(7, "acme/.."), forge.url(7, "{owner}/x")):
        with pytest.raises(UsageError, match="is not the number or URL"):
            fetch(reference)
    user.git("remote", "remove", "origin")
    with pytest.raises(UsageError, match="no remote on GitHub or GitLab"):
        fetch()
    assert forge.asked == []


@pytest.mark.parametrize("stall", ["/pulls/7$", "/reviews$", "/git-upload-pack$"])
async def test_stopping_ends_every_process_and_removes_the_checkout(forge, proposal, user, fetch, stall):
    forge.stall, processes = stall, Processes()
    earlier = set(psutil.Process().children(recursive=True))
    with ThreadPoolExecutor(1) as pool:
        fetching = pool.submit(fetch, processes=processes)
        assert forge.stalled.wait(60)
        started = set(psutil.Process().children(recursive=True)) - earlier
        processes.stop()
        assert isinstance(fetching.exception(60), ReviewError)
    await until(lambda: have_ended(started))
    assert leftovers(user) == []
