"""The one optional object that every command takes."""

from typing import Any, TypeVar

from review_lsp.core.errors import UsageError
from review_lsp.core.runs import Scope
from review_lsp.lsp.documents import path_of
from review_lsp.lsp.root import Root

T = TypeVar("T")

_SCOPES = ("worktree", "staged", "base", "unpushed", "commit", "pr", "file")


class Arguments:
    def __init__(self, given: object) -> None:
        first = given[0] if isinstance(given, list | tuple) and given else None
        if first not in (None, []) and not isinstance(first, dict):  # Lua writes an empty table as a list
            raise UsageError("A review-lsp command takes one object as its argument.")
        self._values: dict[str, Any] = first or {}

    def get(self, name: str, kind: type[T]) -> T | None:
        value = self._values.get(name)
        if value is not None and not isinstance(value, kind):
            raise UsageError(f"The argument `{name}` must be of type {kind.__name__}.")
        return value

    def text(self, name: str) -> str:
        value = self._values.get(name)
        return str(value) if type(value) is int else self.get(name, str) or ""

    def flag(self, name: str) -> bool:
        return bool(self.get(name, bool))

    def scope(self, root: Root) -> Scope | None:
        """None if the user named none."""
        named = self.text("scope") or next((kind for kind in ("pr", "commit", "base") if self.text(kind)), None)
        paths = [root.project.relative(root.project.root / str(path)) for path in self.get("paths", list) or ()]
        if named == "file":
            path = path_of(self.text("uri"))
            if not (path and (file := root.file_at(path))):
                raise UsageError("Open the file to review first.")
            paths = [file]
        narrowed = () if "" in paths else tuple(sorted(paths))
        match named:
            case None:
                return Scope(paths=narrowed) if paths else None
            case "worktree" | "file":
                return Scope(paths=narrowed)
            case "staged":
                return Scope("staged", paths=narrowed)
            case "base" | "branch":
                return Scope("base", self.text("base") or None, narrowed)
            case "unpushed":
                return Scope("base", "@{upstream}", narrowed)
            case "commit":
                return Scope("commit", self.text("commit") or self.text("base") or "HEAD", narrowed)
            case "pr":
                return Scope("pr", self.text("pr") or self.text("base") or None, narrowed, self.flag("noLocal"))
        raise UsageError(f"There is no scope `{named}`. The scopes are {', '.join(_SCOPES)}.")
