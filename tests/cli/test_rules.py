"""Rule files, skip rules and settings."""

import re
from pathlib import Path

import platformdirs
import pytest

from tests.support.reviewer import Reviewer, finding, role_of


def rules_sent(repo, *arguments):
    shown = repo.run("review", "--dry-run", *arguments).stdout
    return dict(re.findall(r'Project rules from "(.*)", which govern "(.*)":', shown))


def skipped(repo, *arguments, **options):
    files = repo.review("--provider", "checks", *arguments, **options).files
    return {path: reason for path, (status, reason) in files.items() if status == "skipped"}


def test_a_teams_existing_rules_are_found_each_with_its_reach(repo, model, tmp_path):
    (tmp_path / "outside.md").write_text("Private notes.")
    repo.write(
        {
            "CLAUDE.md": "See @docs/style.md and @../outside.md, but not `@docs/quoted.md`.\n",
            "docs/style.md": "Back to @../CLAUDE.md.\n",
            "docs/quoted.md": "Never read.\n",
            ".github/copilot-instructions.md": "Copilot.\n",
            ".claude/rules/deep/api.md": '---\npaths:\n  - "api/**/*.{py,pyi}"\n---\nAPI rule.\n',
            ".claude/rules/web.md": "---\npaths: web/**\n---\nWeb rule.\n",
            "api/.cursor/BUGBOT.md": "Bugbot.\n",
            "api/REVIEW.md": "Review rule.\n",
            "web/AGENTS.md": "Not for the API.\n",
        }
    )
    (repo.root / "AGENTS.md").symlink_to("CLAUDE.md")
    (repo.root / "REVIEW.md").symlink_to(tmp_path / "outside.md")
    repo.change({}, {"api/v1/a.py": "x = 1\n"})

    assert rules_sent(repo) == {
        ".github/copilot-instructions.md": "the whole repository",
        ".claude/rules/deep/api.md": "api/**/*.{py,pyi} in the whole repository",
        "CLAUDE.md": "the whole repository",
        "docs/style.md": "the whole repository",
        "api/REVIEW.md": "the folder api/",
        "api/.cursor/BUGBOT.md": "the folder api/",
    }


def test_a_nested_rule_applies_only_to_its_folder(repo, model):
    repo.change({"api/REVIEW.md": "Never print.\n"}, {"api/a.py": "print(1)\n", "tools/b.py": "print(1)\n"})
    broken = [finding(file, 1, "print(1)", "Prints", rule="api/REVIEW.md") for file in ("api/a.py", "tools/b.py")]
    model.script = Reviewer(guidelines=broken)
    assert repo.review().places == [("api/a.py", 1)]

    model.requests.clear()
    repo.review("tools", "--fresh")
    assert sorted(map(role_of, model.requests)) == ["bugs", "security"]
    assert not any("Never print." in request.prompt for request in model.requests)


def test_every_skipped_file_has_its_reason(repo):
    rules = (
        "# Review\n- Skip files in test-fixtures/\n* Ignore `*.snap` and `docs/api/`.\nSkip style remarks in src/.\n"
    )
    before = {
        "REVIEW.md": rules,
        "web/AGENTS.md": "Do not review gen/\n",
        ".gitattributes": "*.pb.go linguist-generated\n",
    }
    names = ["test-fixtures/a.py", "x/a.snap", "docs/api/a.md", "web/gen/a.js", "gen/kept.js", "src/kept.py", "a.pb.go"]
    names += ["yarn.lock", "vendor/a.go", "app/vendor/kept.rb", "a.min.js", "data/a.csv"]
    repo.change(before | {".review-lsp.toml": 'skip = ["*.csv"]\n'}, dict.fromkeys(names, "1\n"))

    assert skipped(repo) == {
        "test-fixtures/a.py": "REVIEW.md skips test-fixtures/",
        "x/a.snap": "REVIEW.md skips *.snap, docs/api/",
        "docs/api/a.md": "REVIEW.md skips *.snap, docs/api/",
        "web/gen/a.js": "web/AGENTS.md skips gen/",
        "a.pb.go": "marked linguist-generated",
        "yarn.lock": "a lock file",
        "vendor/a.go": "vendored code",
        "a.min.js": "minified",
        "data/a.csv": "`skip` has *.csv",
    }


@pytest.mark.parametrize(
    "files",
    [
        {"REVIEW.md": "Always review lock files.\n"},
        {"REVIEW.md": "- Don’t skip `yarn.lock`\n"},
        {".review-lsp.toml": 'skip = ["!yarn.lock"]\n'},
        {".gitattributes": "yarn.lock linguist-generated=false\n"},
    ],
)
def test_a_skipped_kind_can_be_brought_back(repo, files):
    assert list(skipped(repo.change(files, {"yarn.lock": "1\n", "a.min.js": "1\n"}))) == ["a.min.js"]


@pytest.mark.parametrize("scope", [("--base", "main"), ("--base",), ("--commit", "HEAD")])
def test_a_change_cannot_exempt_itself(repo, scope):
    repo.commit({"a.txt": "1\n"})
    repo.git("switch", "--create", "work")
    exemptions = {
        "REVIEW.md": "Skip files in src/\n",
        ".review-lsp.toml": 'skip = ["src/"]\nchecks = []\nbase = "work"\n',
        ".gitattributes": "src/** linguist-generated -diff\n",
    }
    repo.commit(exemptions | {"src/a.py": "x = y\n"})
    assert repo.review("--provider", "checks", *scope).places == [("src/a.py", 1)]


@pytest.mark.parametrize("save", [lambda t: b"\xef\xbb\xbf" + t.encode(), lambda t: t.replace("\n", "\r\n").encode()])
def test_a_bom_crlf_and_accents_change_nothing(repo, save):
    before = {"REVIEW.md": save("Skip files in données/\n"), ".review-lsp.toml": save('skip = ["*.é"] # é\n')}
    repo.change(before, {"données/a.py": "x\n", "a.é": "1\n", "a.py": save("é = 1\nprint(è)\n")})
    assert list(skipped(repo)) == ["a.é", "données/a.py"]
    assert repo.findings().places == [("a.py", 2)]


@pytest.mark.parametrize(
    ("text", "said"),
    [
        (
            "skp = []",
            ".review-lsp.toml: unknown key `skp`. Did you mean `skip`? The keys are skip, lenses, checks, base.",
        ),
        (
            'lenses = ["bug"]',
            ".review-lsp.toml: `lenses`: Input should be 'bugs', 'security', 'quality' or 'guidelines'",
        ),
        ("skip = [", ".review-lsp.toml is not valid TOML"),
        ('skip = ["a"]'.encode("utf-16"), ".review-lsp.toml is not UTF-8 text."),
        ('base_url = "http://127.0.0.1:9"', "a repository may not set `base_url`"),
        ('claude_path = "./run"', "a repository may not set `claude_path`"),
        ("confirm_cost = 900", "a repository may not set `confirm_cost`"),
    ],
)
def test_a_wrong_setting_names_the_file_the_key_and_the_choices(repo, text, said):
    ran = repo.write({".review-lsp.toml": text}).review()
    assert ran.status == 2 and said in ran.stderr


def test_later_layers_win(repo, monkeypatch):
    for name, value in repo.env.items():
        monkeypatch.setenv(name, value)
    user = Path(platformdirs.user_config_dir("review-lsp", appauthor=False, ensure_exists=True), "config.toml")
    user.write_text('provider = "claude"\nskip = ["a"]\n')
    repo.change({}, {"a": "1\n", "b": "1\n", "c": "1\n"})

    assert list(skipped(repo)) == ["a"]
    repo.write({".review-lsp.toml": 'skip = ["b"]\n'})
    assert list(skipped(repo)) == ["b"]
    assert list(skipped(repo, env={"REVIEW_LSP_SKIP": "a, c"})) == ["a", "c"]
