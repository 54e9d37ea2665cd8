"""`--pr` from the command line: every kind of clone and remote, and the user's repository as it was."""

import base64
from pathlib import Path

import pytest

from tests.hosts.conftest import AFTER, FOUND, leftovers, on_both, on_gitlab, state_of
from tests.hosts.forge import TOKEN
from tests.support.programs import need
from tests.support.repository import Repo


def check(repo, reference="7", **options):
    before = state_of(repo)
    ran = repo.review("--pr", reference, **options)
    assert (ran.status, ran.places, list(ran.files)) == (1, FOUND, ["app.py"]), ran.stderr
    assert state_of(repo) == before
    assert leftovers(repo) == []
    return ran


def has(repo, commit):
    return commit in repo.git("cat-file", "--batch-all-objects", "--batch-check")


def program(path, script):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{script}\n")
    path.chmod(0o755)
    return str(path)


@on_both
def test_a_fork_s_request_is_reviewed_from_its_merge_base(forge, author, user, proposal):
    proposal.target = author.commit({"later.py": "print(unrelated)\n"})
    author.git("tag", "v2")
    author.git("push", "--quiet", "--tags", forge.bare(), "main")
    user.commit({"mine.txt": "unpushed\n"})
    user.write({"app.py": "print(own_fault)\n", ".git/FETCH_HEAD": "mine\n"}).git("add", "app.py")
    user.git("remote", "set-head", "origin", "--delete")
    for setting in ("fetch.prune", "fetch.pruneTags", "worktree.useRelativePaths", "fetch.writeCommitGraph"):
        user.git("config", setting, "true")

    assert check(user).data["scope"] == f"request {forge.name(7)}"
    assert has(user, proposal.head)


@on_both
def test_a_url_outside_any_repository_and_a_token_from_variables(forge, proposal, user, tmp_path):
    forge.sign_in(None)
    user.env.update(
        {"GH_HOST": forge.hostname, "GH_ENTERPRISE_TOKEN": TOKEN}
        if forge.kind == "github"
        else {"GITLAB_HOST": f"https://{forge.hostname}", "GITLAB_TOKEN": TOKEN}
    )
    (tmp_path / "nowhere").mkdir()
    check(user, f"{forge.url(7)}/diffs?w=1#note_3", cwd=tmp_path / "nowhere")


def test_another_repository_s_request_adds_nothing_to_this_one(forge, user, tmp_path):
    other = Repo(tmp_path / "other", user.env)
    other.commit({"app.py": AFTER["app.py"].replace("missing", "0")})
    proposal = forge.propose(other, AFTER, project="acme/other")
    check(user, forge.url(7, "acme/other"))
    assert not has(user, proposal.head)


@on_both
def test_a_question_about_a_request_s_finding_is_answered_from_its_code(forge, proposal, user, model):
    (found,) = user.review("--pr", "7").data["findings"]
    ran = user.run("ask", found["id"], "Why?", env=model.env("claude"))
    assert ran.status == 0 and "30> value_30 = missing" in model.requests[-1].prompt


@on_both
def test_a_merged_request_whose_ref_is_gone(forge, author, user, proposal):
    author.git("merge", "--quiet", "--no-ff", proposal.head, "--message", "Merge")
    author.git("push", "--quiet", "--mirror", forge.bare())
    proposal.is_open = False
    check(user, forge.name(7))


def test_upstream_is_meant_unless_the_user_chose_another_remote(forge, author, user, proposal):
    forge.propose(author, {"README.md": "The fork's own.\n"}, project="me/shop")
    user.git("remote", "rename", "origin", "upstream")
    user.git("remote", "add", "origin", f"https://me@{forge.hostname}/me/shop")
    check(user, "#7")

    user.git("config", "remote.origin.gh-resolved", "base")
    assert list(user.review("--pr", "7").files) == ["README.md"]


@pytest.mark.parametrize("option", ["--depth=1", "--filter=blob:none", "--sparse"])
def test_shallow_partial_and_sparse_clones(forge, author, clone, option):
    forge.propose(author, AFTER)
    author.commit({"app.py": "# The clone has neither the merge base nor its version of this file.\n"})
    check(clone(option))


def test_a_shallow_ci_clone_lends_its_own_credentials(forge, clone, proposal, tmp_path):
    user = clone("--depth=1")
    header = f"Authorization: basic {base64.b64encode(f'ci:{TOKEN}'.encode()).decode()}"
    user.git("config", f"http.https://{forge.hostname}/.extraheader", header)
    gh = need("gh")
    program(tmp_path / "bin" / "gh", f'[ "$1" = auth ] || exec "{gh}" "$@"')
    check(user, env={"PATH": f"{tmp_path / 'bin'}:{user.env['PATH']}"})


def test_from_a_linked_worktree_and_inside_a_hook(user, proposal, tmp_path):
    user.git("worktree", "add", "--quiet", tmp_path / "linked")
    own = user.root / ".git" / "worktrees" / "linked"
    ran = user.review("--pr", "7", cwd=tmp_path / "linked", env={"GIT_DIR": own, "GIT_INDEX_FILE": own / "index"})
    assert ran.places == FOUND
    assert Repo(tmp_path / "linked", user.env).git("status", "--porcelain") == ""
    assert leftovers(user) == []


@pytest.mark.parametrize("works", [True, False])
def test_an_ssh_remote_by_its_alias_and_https_when_it_fails(forge, user, proposal, tmp_path, works):
    config = tmp_path / "ssh_config"
    config.write_text("Host work\n  HostName 127.0.0.1\n")
    serve = f'for last; do :; done; cd "{forge.folder}" && GIT_PROTOCOL=version=2 exec sh -c "$last"'
    program(tmp_path / "bin" / "ssh", f'[ "$1" = -G ] && exec "{need("ssh")}" -F "{config}" "$@"\n{serve * works}')
    user.git("remote", "set-url", "origin", f"git@work:{forge.project}.git")
    del user.env["GIT_SSH_COMMAND"]

    check(user, env={"PATH": f"{tmp_path / 'bin'}:{user.env['PATH']}", "GH_HOST": forge.hostname})
    assert any(".git/" in path for _, path in forge.asked) is not works
    assert has(user, proposal.head)


@on_gitlab
def test_an_instance_in_a_subfolder(forge, clone, proposal):
    forge.subfolder = "lab"
    forge.sign_in()
    user = clone()
    assert check(user, forge.url(7)).data["scope"] == f"request {forge.name(7)}"
    assert has(user, proposal.head)


def test_nothing_of_the_branch_or_the_user_s_hooks_and_filters_runs(forge, author, user, tmp_path):
    ran_file = tmp_path / "ran"
    tell = f'echo "$0" >> "{ran_file}"'
    program(author.root / "tools" / "run", tell)
    forge.propose(author, AFTER | {".gitattributes": "*.py filter=tool diff=tool\n"})
    for hook in ("post-checkout", "reference-transaction", "post-index-change"):
        program(user.root / ".git" / "hooks" / hook, tell)
    program(user.root / "gh", tell)
    for key in ("filter.tool.smudge", "diff.tool.textconv", "core.fsmonitor"):
        user.git("config", "--global", key, "tools/run")
    user.git("config", "--global", "credential.helper", "store")

    ran = user.review("--pr", "7", env={"PATH": f".:{user.root}:{user.env['PATH']}"})
    assert ran.places == FOUND
    assert not ran_file.exists()
    assert not Path(user.env["HOME"], ".git-credentials").exists()


def test_a_refused_clone_never_prompts(forge, user, proposal, tmp_path):
    asked = tmp_path / "asked"
    askpass = program(tmp_path / "askpass", f'touch "{asked}"')
    program(tmp_path / "bin" / "gh", f'[ "$1" = auth ] || exec "{need("gh")}" "$@"')
    variables = {"PATH": f"{tmp_path / 'bin'}:{user.env['PATH']}", "GIT_ASKPASS": askpass, "SSH_ASKPASS": askpass}
    ran = user.review("--pr", "7", env=variables)
    assert (ran.status, ran.stderr.count("\n")) == (3, 1)
    assert "could not be fetched" in ran.stderr and "--no-local" in ran.stderr
    assert not asked.exists()
    assert leftovers(user) == []

    user.git("config", "credential.helper", f"!printf 'username=me\\npassword={TOKEN}\\n' #")
    check(user, env=variables)
