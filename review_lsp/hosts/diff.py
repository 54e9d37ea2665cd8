"""Both sides of a change, from its diff alone: its lines at their true numbers, and blank lines between."""

import io
import re
from collections.abc import Iterable

from review_lsp.git.checkout import Files
from review_lsp.git.objects import MOST_FILE_BYTES
from review_lsp.hosts.host import FilePatch

_UNSAFE_PATH = re.compile(r"(?:^|[/\\])(?:\.{0,2}|\.git[. ]*|git~1)(?:[/\\]|$)|\0", re.IGNORECASE)


class _UnusableError(Exception):
    """The message says why, as a phrase."""


def sides_of(patches: Iterable[FilePatch]) -> tuple[Files, Files, dict[str, str]]:
    """The old files, the new files, and why each of the rest is in neither."""
    old, new, withheld = {}, {}, {}
    for ordinal, patch in enumerate(patches, 1):
        try:
            before, after = _contents(patch, ordinal)
        except _UnusableError as error:
            withheld[patch.new_path or patch.old_path or ""] = f"{error}; review without --no-local"
            continue
        if patch.old_path:
            old[patch.old_path] = (patch.old_mode, before)
        if patch.new_path:
            new[patch.new_path] = (patch.new_mode, after)
    return old, new, withheld


def _contents(patch: FilePatch, ordinal: int) -> tuple[bytes, bytes]:
    if patch.withheld:
        raise _UnusableError(patch.withheld)
    paths = {path for path in (patch.old_path, patch.new_path) if path is not None}
    if any(map(_UNSAFE_PATH.search, paths)):
        raise _UnusableError("git does not allow its name")
    if patch.binary:
        return b"\0old %d" % ordinal, b"\0new %d" % ordinal
    if not patch.hunks:
        # Git finds renames by content, so each must have its own.
        return (b"\n" * ordinal,) * 2 if len(paths) == 2 else (b"", b"")
    before, after, shared = _lines(patch.hunks)
    if len(paths) == 2:
        # It sees a rename only where half of the file is the same, as the part that we lack was.
        rest = b"\n" * max(0, max(len(before), len(after)) * 6 // 5 - 2 * shared)
        return before + rest, after + rest
    return before, after


def _lines(hunks: str) -> tuple[bytes, bytes, int]:
    """Both sides, and how many of their bytes the change leaves alone."""
    from unidiff.errors import UnidiffParseError
    from unidiff.patch import PatchSet

    # Hosts send hunks with no heading, and GitHub with no last line break.
    text = io.StringIO(f"--- a/file\n+++ b/file\n{hunks.removesuffix(chr(10))}\n", newline="\n")
    try:
        (file,) = PatchSet(text)
    except (UnidiffParseError, ValueError):
        file = None
    if not file or any(max(hunk.source_start, hunk.target_start) > MOST_FILE_BYTES for hunk in file):
        raise _UnusableError("the host's diff of it is cut short or malformed")
    old: list[bytes] = []
    new: list[bytes] = []
    shared = 0
    for line in (line for hunk in file for line in hunk):
        value = line.value.encode(errors="replace")
        shared += len(value) * line.is_context
        for side, number in ((old, line.source_line_no), (new, line.target_line_no)):
            if number:
                side += [b"\n"] * (number - 1 - len(side))
                side.append(value)
    return b"".join(old), b"".join(new), shared
