"""Repositories as they really are. The undefined name `fault` marks the line that must be reported."""

import os
import re

import pytest

from tests.support.model import Calls
from tests.support.repository import Repo
from tests.support.reviewer import Reviewer, finding

CLEAN = "".join(f"value_{number} = {number}\n" for number in range(1, 13))
FAULTY = CLEAN.replace("= 7", "= fault")
posix = pytest.mark.skipif(os.name == "nt", reason="needs POSIX names, modes or links")


def checked(repo, *arguments, **options):
    return repo.review("--provider", "checks", *arguments, **options)


def changed_rows(repo, *arguments):
    """The added and removed lines that a model would be shown."""
    return re.findall(r"^\d+[+-] .*", repo.run("review", "--dry-run", "--depth", "fast", *arguments).stdout, re.M)


def test_a_first_file_with_no_commit(repo):
    repo.write({"a.py": FAULTY})
    assert checked(repo).places == [("a.py", 7)]
    repo.git("add", "a.py")
    assert checked(repo, "--staged").places == [("a.py", 7)]


def test_staged_unstaged_and_untracked_from_a_subfolder(repo):
    repo.change({"pkg/a/x.py": CLEAN, "pkg/b/y.py": CLEAN, ".gitignore": "ignored.py\n"}, {"pkg/a/x.py": FAULTY})
    repo.git("add", "--all")
    repo.write({"pkg/b/y.py": FAULTY, "pkg/c/new.py": FAULTY, "ignored.py": FAULTY, "intended.py": FAULTY})
    repo.git("add", "--intent-to-add", "intended.py")

    assert list(checked(repo, cwd="pkg/a").files) == ["intended.py", "pkg/a/x.py", "pkg/b/y.py", "pkg/c/new.py"]
    assert checked(repo, "../b", "x.py", cwd="pkg/a").places == [("pkg/a/x.py", 7), ("pkg/b/y.py", 7)]
    assert checked(repo, "--staged").places == [("pkg/a/x.py", 7)]


def test_staged_lines_are_those_of_the_index_and_stored_ones_follow_the_file(repo):
    repo.change({"a.py": CLEAN}, {"a.py": FAULTY}).git("add", "a.py")
    repo.write({"a.py": "# One.\n# Two.\n" + FAULTY})
    assert (checked(repo, "--staged").places, repo.findings().places) == ([("a.py", 7)], [("a.py", 9)])


@posix
def test_odd_names(repo):
    names = [
        "한글.py",
        "a b.py",
        "tab\t.py",
        'quo"te\\.py',
        "dir b/file.py",
        "new\nline.py",
        "-rf.py",
        ":(top)*.py",
        "%41#?.py",
    ]
    repo.change(dict.fromkeys(names[:5], CLEAN), dict.fromkeys(names, FAULTY))
    repo.write({os.fsdecode(b"caf\xe9.py"): FAULTY})

    ran = checked(repo)
    assert ran.places == [(name, 7) for name in sorted(names)]
    assert ran.files["caf\ufffd.py"] == ("skipped", "its name is not UTF-8")
    assert checked(repo, "--", ":(top)*.py", "-rf.py").places == [("-rf.py", 7), (":(top)*.py", 7)]


@pytest.mark.parametrize(
    ("autocrlf", "committed"), [("false", "\r\n"), ("true", "\n"), ("true", "\r\n"), ("false", "\n")]
)
def test_only_edited_lines_of_a_crlf_file_count(repo, model, autocrlf, committed):
    repo.commit({"a.py": CLEAN.replace("\n", committed), "b.py": CLEAN})
    repo.git("config", "core.autocrlf", autocrlf)
    repo.git("config", "core.safecrlf", "true")
    repo.write({"a.py": FAULTY.replace("\n", "\r\n"), "new.txt": b"\n"})
    assert changed_rows(repo) == ["7- value_7 = 7", "7+ value_7 = fault"]


def test_a_legacy_encoding_is_reviewed_on_the_right_lines(repo, model):
    heading = "// café\n".encode("latin-1")
    repo.change({"a.c": heading + b"int a;\n"}, {"a.c": heading + b'int a;\nputs("\xe9", a);\nfree(a);\n'})
    model.script = Reviewer(
        finding("a.c", 3, "puts(", "Wrong call", fix="printf("), finding("a.c", 4, "free(a);", "Frees", fix=";")
    )
    assert [(f["line"], bool(f["fix"])) for f in repo.review().data["findings"]] == [(3, False), (4, True)]


def test_a_rename_with_one_edit_is_one_line(repo, model):
    repo.commit({"a.js": CLEAN, "same.js": CLEAN.upper()})
    repo.git("mv", "a.js", "a.ts")
    repo.git("mv", "same.js", "moved.js")
    repo.write({"a.ts": FAULTY})
    model.script = Reviewer(bugs=[finding("a.js", 7, "value_7 = fault", "Named by its old path")])

    assert changed_rows(repo) == ["7- value_7 = 7", "7+ value_7 = fault"]
    ran = repo.review()
    assert (ran.places, list(ran.files)) == ([("a.ts", 7)], ["a.ts", "moved.js"])


def test_a_deleted_file_is_reviewed_until_it_is_back(repo, model):
    repo.change({"guard.js": "check();\n", "use.js": "import './guard';\n"}, {"guard.js": None})
    model.script = Reviewer(
        bugs=[finding("guard.js", 1, "check();", "Check lost"), finding("use.js", 1, "import './guard';", "Breaks")]
    )
    assert repo.review().places == [("guard.js", 1), ("use.js", 1)]
    assert "check();" in repo.run("findings").stdout
    repo.git("restore", "guard.js")
    assert "Check lost" not in repo.findings().titles


def test_a_file_and_a_folder_swap_places(repo):
    repo.change({"a": "1\n", "b/c.txt": "2\n"}, {"a": None, "b/c.txt": None})
    (repo.root / "b").rmdir()
    assert list(checked(repo.write({"a/x.py": FAULTY, "b": "3\n"})).files) == ["a", "a/x.py", "b", "b/c.txt"]


def test_a_submodule_is_reviewed_and_a_nested_repository_is_not(repo, model, tmp_path):
    library = Repo(tmp_path / "library", repo.env)
    library.commit({"a.py": CLEAN, "b.py": CLEAN}, "Add values")
    repo.git("submodule", "add", str(library.root), "libs/one")
    repo.commit()
    inner = Repo(repo.root / "libs/one", repo.env)
    inner.write({"a.py": FAULTY})
    Repo(repo.root / "nested", repo.env).write({"c.py": FAULTY})
    lookups = Calls([("grep", {"pattern": "value_7 = 7"}), ("history", {"path": "libs/one/a.py"})])
    model.script = Reviewer(bugs=lambda request: [] if request.results else lookups)

    ran = repo.review("--depth", "fast")
    assert ran.places == [("libs/one/a.py", 7)]
    assert ran.files["nested"] == ("skipped", "a nested repository that is not a submodule")
    assert all(seen in str(model.requests[-1].results) for seen in ("libs/one/b.py", "Add values"))
    inner.commit()
    repo.git("commit", "--message", "Move the submodule", "libs/one")
    assert checked(repo, "--commit", "HEAD").places == [("libs/one/a.py", 7)]


def test_linked_worktrees_have_their_own_findings(repo, tmp_path):
    repo.commit({"a.py": CLEAN, "b.py": CLEAN})
    repo.git("worktree", "add", str(tmp_path / "linked"))
    linked = Repo(tmp_path / "linked", repo.env)
    checked(repo.write({"a.py": FAULTY})), checked(linked.write({"b.py": FAULTY}))
    assert (repo.findings().places, linked.findings().places) == ([("a.py", 7)], [("b.py", 7)])


def test_the_base_is_found_and_never_guessed_between(repo, model):
    repo.git("switch", "--create", "develop")
    repo.commit({"a.py": CLEAN})
    assert "No other branch" in checked(repo, "--base").stderr
    repo.git("branch", "main")
    repo.commit({"merged.py": FAULTY})
    repo.git("switch", "--create", "work")
    repo.commit({"a.py": FAULTY}, "Say why the value changes")
    repo.write({"b.py": FAULTY})

    unsure = checked(repo, "--base")
    assert unsure.status == 2 and "could be any of main, develop" in unsure.stderr
    repo.write({".review-lsp.toml": 'base = "develop"\n'})
    assert checked(repo, "--base").places == [("a.py", 7), ("b.py", 7)]
    repo.write({".review-lsp.toml": None}).git("branch", "--delete", "main")
    repo.git("switch", "develop"), repo.git("commit", "--allow-empty", "--message", "Later"), repo.git("switch", "work")
    assert repo.review("--base").places == [("a.py", 7), ("b.py", 7)]
    assert all("Say why the value changes" in request.prompt for request in model.requests)


def test_root_and_merge_commits(repo):
    root = repo.commit({"a.py": FAULTY})
    repo.git("switch", "--create", "side")
    repo.commit({"side.py": FAULTY.upper()})
    repo.git("switch", "main")
    repo.commit({"a.py": None, "main.txt": "1\n"})
    repo.git("merge", "side", "--no-edit")
    assert checked(repo, "--commit", root).places == [("a.py", 7)]
    assert checked(repo, "--commit", "HEAD").places == [("side.py", 7)]


@posix
def test_what_is_not_text_is_listed_with_its_reason(repo):
    pointer = "version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 9\n"
    repo.commit({"run.sh": "go\n", "ends.txt": "a\n", ".gitattributes": "*.py binary\n"})
    repo.write({"image.txt": b"\x89PNG\0\0", "big.bin": pointer, "wide.c": "int a;".encode("utf-16"), "empty": ""})
    repo.write({"a.py": FAULTY, "text.png": "words\n", "n.ipynb": '{"cells": []}\n', "ends.txt": "a\r\n"})
    repo.write({"yarn.lock": "entry 1.0\n" * 45_000, "line.txt": "x" * 300_000})
    (repo.root / "run.sh").chmod(0o755)
    (repo.root / "link").symlink_to("/etc/passwd")
    os.mkfifo(repo.root / "pipe")
    with (repo.root / "huge").open("wb") as huge:
        huge.truncate(2**31)

    assert checked(repo).files == {
        **dict.fromkeys(("a.py", "text.png", "n.ipynb"), ("reviewed", None)),
        "line.txt": ("reviewed", "long lines, from line 1, were read to 4,000 characters"),
        "big.bin": ("skipped", "a Git LFS pointer"),
        "empty": ("skipped", "an empty file"),
        "ends.txt": ("skipped", "only its line ends or byte order mark changed"),
        "huge": ("skipped", "larger than 4 MB"),
        "image.txt": ("skipped", "binary"),
        "link": ("skipped", "a symbolic link"),
        "run.sh": ("skipped", "only its mode changed"),
        "wide.c": ("skipped", "UTF-16 text; save it as UTF-8 to have it read"),
        "yarn.lock": ("skipped", "a lock file"),
    }


@pytest.mark.parametrize("operation", ["merge", "rebase"])
def test_a_conflict_in_progress(repo, operation):
    repo.commit({"a.txt": "one\n"})
    repo.git("switch", "--create", "side")
    repo.commit({"a.txt": "two\n"})
    repo.git("switch", "main")
    repo.commit({"a.txt": "three\n"})
    repo.git(operation, "side", check=False)
    assert checked(repo).titles == checked(repo, "--staged").titles == ["Unresolved merge conflict"]


def clone(repo, folder, *options):
    repo.git("config", "uploadpack.allowFilter", "true")
    repo.git("clone", "--quiet", *options, repo.uri(), str(folder))
    return Repo(folder, repo.env)


def test_shallow_and_sparse_clones(repo, tmp_path):
    repo.commit({"in/a.py": CLEAN, "out/b.py": CLEAN})
    repo.git("switch", "--create", "work")
    repo.commit({"c.txt": "1\n"}), repo.commit({"c.txt": "2\n"})
    copy = clone(repo, tmp_path / "copy", "--depth=1", "--no-single-branch")
    copy.git("sparse-checkout", "set", "--cone", "--sparse-index", "in")
    copy.git("switch", "--detach")
    copy.write({"in/a.py": FAULTY, "elsewhere/new.py": FAULTY})

    assert list(checked(copy).files) == ["elsewhere/new.py", "in/a.py"]
    assert "git fetch --unshallow" in checked(copy, "--base", "main").stderr
    assert "git fetch --deepen" in checked(copy, "--commit", "HEAD").stderr


def test_a_partial_clone_downloads_nothing_for_a_search(repo, model, tmp_path):
    repo.commit({"in/a.py": CLEAN, "out/b.py": "value_7 = 'far'\n"})
    repo.commit({"in/a.py": FAULTY})
    copy = clone(repo, tmp_path / "copy", "--filter=blob:none", "--sparse")
    copy.git("sparse-checkout", "set", "in")
    objects = sorted((copy.root / ".git" / "objects").rglob("*"))
    lookups = Calls([("grep", {"pattern": "value_7"}), ("read", {"path": "out/b.py"})])
    model.script = Reviewer(bugs=lambda request: [] if request.results else lookups)

    assert copy.review("--commit", "HEAD", "--depth", "fast").places == [("in/a.py", 7)]
    seen = str(model.requests[-1].results)
    assert "Not searched: 1 file" in seen and "value_7 = fault" in seen and "is not in this clone" in seen
    assert sorted((copy.root / ".git" / "objects").rglob("*")) == objects


@pytest.mark.parametrize(
    ("init", "commands"),
    [
        ((), [("update-index", "--index-version", "4"), ("config", "core.splitIndex", "true")]),
        (("--object-format=sha256",), []),
        (("--ref-format=reftable",), []),
        (
            (),
            [
                ("config", "--global", *setting.split("="))
                for setting in (
                    *("diff.noprefix=true", "diff.external=false", "color.ui=always", "color.grep=always"),
                    *(
                        "diff.upper.textconv=rev",
                        "core.quotepath=true",
                        "diff.context=9",
                        "status.showUntrackedFiles=no",
                    ),
                    *("grep.column=true", "grep.patternType=fixed", "diff.renames=false", "status.renames=copies"),
                )
            ],
        ),
    ],
    ids=["index", "sha256", "reftable", "settings"],
)
def test_formats_and_settings_change_nothing(tmp_path, env, model, init, commands):
    try:
        repo = Repo(tmp_path / "repo", env, *init)
    except AssertionError:
        if os.environ.get("CI"):
            raise
        pytest.skip("this git is too old")
    for command in commands:
        repo.git(*command)
    repo.change({"é.py": CLEAN, ".gitattributes": "*.py diff=upper\n"}, {"é.py": FAULTY, "new.txt": "new\n"})
    model.script = Reviewer(bugs=lambda request: [] if request.results else Calls([("grep", {"pattern": "f[a]ult"})]))

    assert repo.review("--depth", "fast").places == [("é.py", 7)]
    assert re.findall(r"^\d+[+-] .*", model.requests[0].prompt, re.M) == [
        "1+ new",
        "7- value_7 = 7",
        "7+ value_7 = fault",
    ]
    assert model.requests[1].results[0].startswith('=== "é.py"\n5  value_5 = 5\n6  value_6 = 6\n7  value_7 = fault\n')


def test_an_edit_of_the_same_size_in_the_commits_second(repo):
    repo.commit({"a.py": "a = 1\n"})
    status = (repo.root / "a.py").stat()
    repo.write({"a.py": "a = b\n"})
    for path in (repo.root / "a.py", repo.root / ".git" / "index"):
        os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert checked(repo).places == [("a.py", 1)]


def test_the_number_of_git_processes_does_not_grow_with_the_change(repo, model, tmp_path):
    def processes(count):
        repo.write({f"p{number}/a.py": FAULTY for number in range(count)})
        trace = tmp_path / f"trace{count}"
        assert repo.run("review", "--dry-run", env={"GIT_TRACE": str(trace)}).status == 0
        return trace.read_text().count("trace: built-in: git")

    repo.commit({"AGENTS.md": "Be careful.\n", ".gitattributes": "*.x text\n"})
    assert 0 < processes(3) == processes(400)


def test_too_many_files_are_refused_unless_paths_narrow_them(repo):
    repo.write({f"node/{number % 50}/{number}": "" for number in range(10_001)} | {"a.py": FAULTY})
    assert "10,002 files have changed (10,001 in node), and the limit is 10,000" in checked(repo).stderr
    assert checked(repo, "a.py").places == [("a.py", 7)]
