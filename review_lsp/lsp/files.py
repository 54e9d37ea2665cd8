"""Files that we write for the user to open: logs, copied findings, and reviewed code that is not on disk."""

import stat
import threading
from pathlib import Path

from review_lsp.system.scratch import make_scratch, remove_scratch


class Files:
    """They last as long as the server."""

    def __init__(self) -> None:
        self._folder: Path | None = None
        self._lock = threading.Lock()

    def write(self, name: str, text: str, read_only: bool = False) -> Path:
        with self._lock:
            self._folder = self._folder or make_scratch()
            path = (self._folder / name).resolve()
            if not path.is_relative_to(self._folder):  # a crafted tree can hold ".."
                path = self._folder / path.name
            if not (read_only and path.exists()):
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(text.encode())
                if read_only:
                    path.chmod(stat.S_IREAD)
            return path

    def holds(self, path: Path) -> bool:
        return self._folder is not None and path.is_relative_to(self._folder)

    def close(self) -> None:
        if self._folder:
            remove_scratch(self._folder)
