"""Finding a repository, and the questions about it that need no snapshot."""

import os
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

from review_lsp.core.errors import UsageError
from review_lsp.git.command import Git, GitError, Processes, join_paths, split_fields
from review_lsp.system.programs import work_tree_above


class NoRepositoryError(UsageError):
    pass


@dataclass(frozen=True)
class Repository:
    root: Path
    git_dir: Path  # this worktree's own
    objects: Path
    index: Path
    hash_name: str

    @classmethod
    def containing(cls, path: Path) -> "Repository":
        folder = next(each for each in (path, *path.parents) if each.is_dir())
        # From below the root, git would take a committed folder that looks like a repository, with its settings.
        start = None if "GIT_DIR" in os.environ else work_tree_above(folder)
        try:
            return cls._ask(Git(start or folder))
        except GitError as error:
            if "not a git repository" in error.reason or "work tree" in error.reason:
                raise NoRepositoryError(
                    f"{folder} is not in a git work tree. Start in one, or run `git init` there."
                ) from None
            if "dubious ownership" in error.reason:
                raise UsageError(
                    f"git does not trust {folder}, which another user owns. Add it to `safe.directory`."
                ) from None
            raise UsageError(str(error)) from None

    @classmethod
    def at(cls, root: Path) -> "Repository":
        """Exactly this work tree, whatever the variables of a hook that started us say."""
        found = cls._ask(Git(root).using(GIT_DIR=root / ".git", GIT_WORK_TREE=root))
        return replace(found, index=found.git_dir / "index")

    @classmethod
    def _ask(cls, git: Git) -> "Repository":
        questions = ("--show-toplevel", "--git-dir", "--git-path", "objects", "--git-path", "index")
        answers = git.text("rev-parse", "--path-format=absolute", *questions, "--show-object-format")
        *paths, hash_name = answers.split("\n")
        if len(paths) != 4:
            raise UsageError("git is older than 2.31, or the repository's path holds a line break.")
        root, git_dir, objects, index = map(Path, paths)
        return cls(root.resolve(), git_dir, objects, index, hash_name)

    def open(self, processes: Processes | None = None) -> "Session":
        git = Git(self.root, processes=processes or Processes()).using(
            GIT_DIR=self.git_dir, GIT_WORK_TREE=self.root, GIT_INDEX_FILE=self.index
        )
        config = dict(line.partition("\n")[::2] for line in split_fields(git.run("config", "--list", "-z")))
        filters, hooks = _subsections(config, "filter"), _subsections(config, "hook")
        # With `--config-env` a name may hold "=", which `-c` would split on.
        options = [f"--config-env=filter.{name}.{key}=REVIEW_EMPTY" for name in filters for key in _FILTER_KEYS]
        options += [f"--config-env=filter.{name}.required=REVIEW_FALSE" for name in filters]
        options += [f"--config-env=hook.{name}.enabled=REVIEW_FALSE" for name in hooks]
        git = replace(git.using(REVIEW_EMPTY="", REVIEW_FALSE="false"), options=tuple(options))
        return Session(self, git, config, filters)


_FILTER_KEYS = ("clean", "smudge", "process")


def _subsections(config: Iterable[str], section: str) -> set[str]:
    rests = (key.removeprefix(f"{section}.") for key in config if key.startswith(f"{section}."))
    return {rest.rpartition(".")[0] for rest in rests if "." in rest}


@dataclass(frozen=True)
class Session:
    """A repository with its present configuration read, and its filters and hooks switched off."""

    repository: Repository
    git: Git
    config: dict[str, str]
    filters: set[str]

    @property
    def is_partial(self) -> bool:
        return any(key == "extensions.partialclone" or key.endswith(".promisor") for key in self.config)

    @property
    def is_shallow(self) -> bool:
        return (self.repository.objects.parent / "shallow").exists()

    def commit(self, name: str) -> str | None:
        try:
            found = self.git.text("rev-parse", "--verify", "--quiet", "--end-of-options", f"{name}^{{commit}}")
        except GitError:
            return None
        return found if found.isalnum() else None

    def filtered(self, paths: list[str]) -> dict[str, str]:
        """The paths that a configured filter would rewrite, with its name."""
        if not (self.filters and paths):
            return {}
        fields = split_fields(self.git.run("check-attr", "-z", "--stdin", "filter", stdin=join_paths(paths)))
        return {path: name for path, name in zip(fields[::3], fields[2::3], strict=True) if name in self.filters}

    def ignored(self, paths: list[str]) -> set[str]:
        # It takes no pathspec magic, not even "literal"; "./" keeps a leading ":" from being read as such.
        git = self.git.using(GIT_LITERAL_PATHSPECS="0")
        output = git.run("check-ignore", "-z", "--stdin", stdin=join_paths([f"./{p}" for p in paths]), ok=(0, 1))
        return {path.removeprefix("./") for path in split_fields(output)}

    def added_since(self, commit: str) -> list[str]:
        """Where a file that has vanished since `commit` may have gone."""
        added = split_fields(self.git.run("ls-files", "-z", "--others", "--exclude-standard"))
        if commit and self.commit(commit):
            diff = (
                "diff-index",
                "-z",
                "--cached",
                "--name-only",
                "--no-renames",
                "--diff-filter=A",
                commit,
                "--",
            )
            added += split_fields(self.git.run(*diff))
        else:
            added += split_fields(self.git.run("ls-files", "-z"))
        return added

    def messages(self, commits: str, most: int = 50) -> str:
        output = self.git.run("rev-list", f"--max-count={most}", "--format=%B%x00", commits, "--")
        records = (record.strip().partition("\n")[2] for record in output.decode(errors="replace").split("\0"))
        return "\n\n".join(f"Commit message:\n{record}" for record in reversed(list(records)) if record)


def is_nameable(path: str) -> bool:
    """Whether JSON, and so an editor or a model, can name this path."""
    return os.fsencode(path).decode(errors="replace") == path


def create_repository(root: Path, message: str) -> None:
    """A new repository with the folder's files as its first commit, untouched by the user's settings."""
    git = Git(root).using(GIT_CONFIG_GLOBAL=os.devnull, GIT_CONFIG_NOSYSTEM="1")
    git = git.using(GIT_DIR=root / ".git", GIT_INDEX_FILE=root / ".git" / "index")
    git.run("init", "--quiet", "--initial-branch=main")
    git = git.using(GIT_WORK_TREE=root)
    git.run("add", "--all")
    git.run("-c", "user.name=review-lsp", "-c", "user.email=demo@example.com", "commit", "--message", message)
