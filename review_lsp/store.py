"""One SQLite file with a worktree's runs, dismissals and finished work, shared by all processes."""

import contextlib
import os
import sqlite3
import threading
import time
import zlib
from array import array
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from review_lsp.core.errors import ReviewError
from review_lsp.core.findings import Answer, Dismissal, Finding, Span
from review_lsp.core.locate import Version
from review_lsp.core.log import Entry
from review_lsp.core.runs import Run, Scope

if TYPE_CHECKING:
    from pydantic import TypeAdapter

T = TypeVar("T")

FORMAT = 1
MOST_RUNS = 20
MOST_FINDINGS = 2_000
MOST_WORK_BYTES = 32 * 2**20
MOST_LOG_BYTES = 16 * 2**20

_TABLES = (
    "runs (seq INTEGER PRIMARY KEY AUTOINCREMENT, scope TEXT, data BLOB, log BLOB, cleared INTEGER DEFAULT 0)",
    "findings (id TEXT PRIMARY KEY, data BLOB, used REAL)",
    "dismissals (id TEXT PRIMARY KEY, data BLOB)",
    "answers (seq INTEGER PRIMARY KEY, id TEXT, data BLOB)",
    "work (key TEXT PRIMARY KEY, data BLOB, used REAL)",
    "versions (name TEXT PRIMARY KEY, hashes BLOB, lossy INTEGER, text TEXT)",
    # Which versions each run, finding and dismissal needs, so that pruning keeps them.
    "needs (owner TEXT, name TEXT, PRIMARY KEY (owner, name)) WITHOUT ROWID",
)


class StoreError(ReviewError):
    """The store could not be read or written."""


class NewerStoreError(ReviewError):
    """Nothing may run on it: we would neither honour its dismissals nor be able to add to them."""


@cache
def _adapter(kind: Any) -> "TypeAdapter[Any]":
    from pydantic import TypeAdapter  # an editor with nothing stored does without it

    return TypeAdapter(kind)


def _dump(value: object, kind: Any = None) -> bytes:
    kind = kind or type(value)
    try:
        return zlib.compress(_adapter(kind).dump_json(value), 1)
    except ValueError:
        raise StoreError("It holds text that is not Unicode.") from None


def _load(kind: type[T], data: bytes) -> T:
    try:
        value: T = _adapter(kind).validate_json(zlib.decompress(data))  # type: ignore[arg-type]
    except (ValueError, TypeError, zlib.error) as error:
        raise sqlite3.DatabaseError("a row is damaged") from error
    return value


@dataclass(frozen=True)
class Shown:
    """What editors show: the latest run, and the runs whose findings it has not replaced."""

    runs: list[Run]
    dismissals: dict[str, Dismissal]
    answers: list[Answer]


class Store:
    def __init__(self, folder: Path) -> None:
        self.path = folder / "state.sqlite3"
        self._notices: list[str] = []
        self._lock = threading.Lock()

    def take_notices(self) -> list[str]:
        notices, self._notices = self._notices, []
        return notices

    # Runs

    def save_run(self, run: Run, versions: Iterable[Version], log: list[Entry]) -> None:
        data, log_data = _dump(run), _dump(log, list[Entry])
        findings = (*run.dormant, *run.findings)

        def write(db: sqlite3.Connection) -> None:
            insert = "INSERT INTO runs (scope, data, log) VALUES (?, ?, ?)"
            seq = db.execute(insert, (_scope_key(run.scope), data, log_data)).lastrowid
            _save_versions(db, versions)
            _need(db, f"run {seq}", (span for finding in findings for span in finding.spans))
            for finding in findings:
                db.execute("REPLACE INTO findings VALUES (?, ?, ?)", (finding.id, _dump(finding), time.time()))
                db.execute("DELETE FROM needs WHERE owner = ?", (f"finding {finding.id}",))
                _need(db, f"finding {finding.id}", finding.spans)
            _prune(db)

        self._write(write)

    def repeat_run(self, run: Run) -> None:
        """Make the scope's last run the latest again, keeping the log of the work that it stands on."""

        def write(db: sqlite3.Connection) -> None:
            (last,) = db.execute("SELECT max(seq) FROM runs WHERE scope = ?", (_scope_key(run.scope),)).fetchone()
            copy = "INSERT INTO runs (scope, data, log) SELECT scope, ?, log FROM runs WHERE seq = ?"
            seq = db.execute(copy, (_dump(run), last)).lastrowid
            db.execute("UPDATE needs SET owner = ? WHERE owner = ?", (f"run {seq}", f"run {last}"))
            db.execute("DELETE FROM runs WHERE seq = ?", (last,))

        self._write(write)

    def last_run(self, scope: Scope) -> Run | None:
        query = "SELECT data FROM runs WHERE scope = ? ORDER BY seq DESC LIMIT 1"
        return next(iter(self._rows(Run, query, _scope_key(scope))), None)

    def scope_that_found(self, finding_id: str) -> Scope | None:
        runs = self._rows(Run, "SELECT data FROM runs ORDER BY seq DESC")
        return next((run.scope for run in runs if any(each.id == finding_id for each in run.findings)), None)

    def shown(self, request: Scope | None = None) -> Shown:
        """A pull request's findings belong to its checkout, and show only there."""

        def read(db: sqlite3.Connection) -> Shown:
            runs: list[Run] = []
            wanted = "scope = ?" if request else "scope NOT LIKE ?"
            query = f"SELECT data, cleared FROM runs WHERE {wanted} ORDER BY seq DESC"
            for data, cleared in db.execute(query, (_scope_key(request) if request else "pr %",)).fetchall():
                if cleared:
                    break
                run = _load(Run, data)
                if all(run.scope != later.scope for later in runs):
                    runs.append(run)
                if not run.broke_off:
                    break
            dismissals = [_load(Dismissal, data) for (data,) in db.execute("SELECT data FROM dismissals")]
            answers = [_load(Answer, data) for (data,) in db.execute("SELECT data FROM answers ORDER BY seq")]
            return Shown(runs, {dismissal.finding.id: dismissal for dismissal in dismissals}, answers)

        return self._read(read, Shown([], {}, []))

    def clear(self) -> None:
        """Hide the findings until the next review. Dismissals and finished work stay."""
        if self.path.exists():
            self._write(lambda db: db.execute("UPDATE runs SET cleared = 1"))

    def log(self) -> list[Entry]:
        return next(iter(self._rows(list[Entry], "SELECT log FROM runs ORDER BY seq DESC LIMIT 1")), [])

    # Findings

    def known_findings(self) -> list[Finding]:
        return self._rows(Finding, "SELECT data FROM findings")

    def dismissals(self) -> list[Dismissal]:
        return self._rows(Dismissal, "SELECT data FROM dismissals")

    def dismiss(self, dismissal: Dismissal, versions: Iterable[Version]) -> None:
        finding = dismissal.finding

        def write(db: sqlite3.Connection) -> None:
            db.execute("REPLACE INTO dismissals VALUES (?, ?)", (finding.id, _dump(dismissal)))
            _save_versions(db, versions)
            _need(db, f"dismissal {finding.id}", finding.spans)

        self._write(write)

    def restore(self, finding_id: str) -> None:
        self._write(lambda db: db.execute("DELETE FROM dismissals WHERE id = ?", (finding_id,)))

    def save_answer(self, answer: Answer, versions: Iterable[Version]) -> None:
        def write(db: sqlite3.Connection) -> None:
            insert = "INSERT INTO answers (id, data) VALUES (?, ?)"
            seq = db.execute(insert, (answer.finding_id, _dump(answer))).lastrowid
            _save_versions(db, versions)
            _need(db, f"answer {seq}", answer.evidence)

        self._write(write)

    def versions(self, names: Iterable[str]) -> dict[str, Version]:
        def read(db: sqlite3.Connection) -> dict[str, Version]:
            return {
                name: Version(name, array("I", hashes), bool(lossy), text)
                for name, hashes, lossy, text in _select(db, "SELECT * FROM versions WHERE name = ?", names)
            }

        return self._read(read, {})

    # Finished work

    def work(self, kind: type[T], keys: Iterable[str]) -> dict[str, T]:
        query = "SELECT key, data FROM work WHERE key = ?"
        return self._read(lambda db: {key: _load(kind, data) for key, data in _select(db, query, keys)}, {})

    def save_work(self, work: Mapping[str, object], reused: Iterable[str] = ()) -> None:
        now = time.time()
        rows = [(key, _dump(value), now) for key, value in work.items()]

        def write(db: sqlite3.Connection) -> None:
            db.executemany("REPLACE INTO work VALUES (?, ?, ?)", rows)
            db.executemany("UPDATE work SET used = ? WHERE key = ?", ((now, key) for key in reused))

        self._write(write)

    # Transactions

    def _rows(self, kind: type[T], query: str, *values: object) -> list[T]:
        return self._read(lambda db: [_load(kind, data) for (data,) in db.execute(query, values)], [])

    def _read(self, read: Callable[[sqlite3.Connection], T], empty: T) -> T:
        for _ in range(2):
            if not self.path.exists():
                break
            with self._transaction("BEGIN") as db:
                return read(db) if _format(db, self.path) else empty
        return empty

    def _write(self, write: Callable[[sqlite3.Connection], object]) -> None:
        for _ in range(2):
            with self._transaction("BEGIN IMMEDIATE") as db:
                if not _format(db, self.path):
                    for table in _TABLES:
                        db.execute(f"CREATE TABLE {table}")
                    db.execute(f"PRAGMA user_version = {FORMAT}")
                write(db)
                return

    @contextlib.contextmanager
    def _transaction(self, begin: str) -> Iterator[sqlite3.Connection]:
        """Swallows the error of a corrupt file after setting it aside, so that the caller tries again."""
        try:
            if not self.path.exists():
                self.path.parent.mkdir(mode=0o700, exist_ok=True)
                self.path.touch(mode=0o600)
            inode = self.path.stat().st_ino
            # A connection for each transaction holds no lock or descriptor between them.
            with self._lock, contextlib.closing(sqlite3.connect(self.path, 10, isolation_level=None)) as db:
                db.execute(begin)
                yield db
                db.execute("COMMIT")
        except (sqlite3.OperationalError, OSError) as error:
            raise StoreError(f"Cannot use {self.path}: {getattr(error, 'strerror', None) or error}.") from None
        except sqlite3.DatabaseError as error:
            if type(error) is not sqlite3.DatabaseError:  # its subclasses blame the query, not the file
                raise
            self._set_aside(inode)

    def _set_aside(self, inode: int) -> None:
        aside = self.path.with_name(f"{self.path.name}.corrupt-{time.time_ns()}")
        try:
            if self.path.stat().st_ino == inode:  # else another process has replaced it already
                os.replace(self.path, aside)
                self._notices.append(f"The stored findings were corrupt. They are set aside as {aside}.")
        except FileNotFoundError:
            pass
        except OSError as error:
            raise StoreError(f"{self.path} is corrupt and cannot be set aside: {error.strerror}.") from None


def _format(db: sqlite3.Connection, path: Path) -> int:
    found: int = db.execute("PRAGMA user_version").fetchone()[0]
    if found > FORMAT:
        raise NewerStoreError(f"{path} was written by a newer review-lsp (format {found}). Upgrade review-lsp.")
    return found


def _scope_key(scope: Scope) -> str:
    return f"{scope.kind} {scope.ref!a} {scope.paths!a} {scope.diff_only}"


def _select(db: sqlite3.Connection, query: str, keys: Iterable[str]) -> list[Any]:
    return [row for key in set(keys) for row in db.execute(query, (key,))]


def _save_versions(db: sqlite3.Connection, versions: Iterable[Version]) -> None:
    db.executemany(
        "INSERT INTO versions VALUES (?, ?, ?, ?) ON CONFLICT DO UPDATE SET text = coalesce(text, excluded.text)",
        ((each.name, array("I", each.hashes).tobytes(), each.lossy, each.text) for each in versions),
    )


def _need(db: sqlite3.Connection, owner: str, spans: Iterable[Span]) -> None:
    db.executemany("INSERT OR IGNORE INTO needs VALUES (?, ?)", {(owner, span.version) for span in spans})


def _prune(db: sqlite3.Connection) -> None:
    for statement in (
        f"""DELETE FROM runs WHERE seq IN (SELECT seq FROM (
                SELECT seq, row_number() OVER newest AS place, sum(length(log)) OVER newest AS size
                FROM runs WINDOW newest AS (ORDER BY seq DESC)
            ) WHERE place > {MOST_RUNS} OR (place > 2 AND size > {MOST_LOG_BYTES}))""",
        f"""DELETE FROM work WHERE key IN (SELECT key FROM (
                SELECT key, sum(length(data) + 100) OVER (ORDER BY used DESC, key) AS size FROM work
            ) WHERE size > {MOST_WORK_BYTES})""",
        f"DELETE FROM findings WHERE id NOT IN (SELECT id FROM findings ORDER BY used DESC LIMIT {MOST_FINDINGS})",
        "DELETE FROM answers WHERE id NOT IN (SELECT id FROM findings UNION SELECT id FROM dismissals)",
        """DELETE FROM needs WHERE owner NOT IN (
                SELECT 'run ' || seq FROM runs UNION SELECT 'finding ' || id FROM findings
                UNION SELECT 'dismissal ' || id FROM dismissals UNION SELECT 'answer ' || seq FROM answers)""",
        "DELETE FROM versions WHERE name NOT IN (SELECT name FROM needs)",
    ):
        db.execute(statement)
