"""Child processes that end when we do, however we end."""

import contextlib
import os
import subprocess
import sys
import threading
from collections.abc import Iterator

# Both watchdogs read lines of process ids. When our end of the pipe closes, they kill those of the last line.
# A shell starts in a millisecond, which matters around a git command that takes three.
_POSIX_WATCHDOG = """
trap '' HUP INT TERM
while read -r line; do pids=$line; done
children() {
    if [ -d /proc/self/task ]; then cat /proc/"$1"/task/*/children || pgrep -P "$1"; else pgrep -P "$1"; fi
}
end() {
    kill -s STOP "$1"
    for child in $(children "$1"); do end "$child"; done
    kill -s KILL -- "-$1"
    kill -s KILL "$1"
}
for pid in $pids; do end "$pid"; done
"""
_WINDOWS_WATCHDOG = """
import os, subprocess, sys
line = ""
for line in sys.stdin: pass
taskkill = os.path.join(os.environ["SYSTEMROOT"], "System32", "taskkill.exe")
if line.split(): subprocess.run([taskkill, "/F", "/T", *(a for pid in line.split() for a in ("/PID", pid))])
"""


class _Watchdog:
    """One process for all children. It lives only while there is one to watch."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._pids: list[int] = []
        self._process: subprocess.Popen[bytes] | None = None

    def add(self, pid: int) -> None:
        with self._lock:
            if self._process is None or self._process.poll() is not None:
                self._process = _start_watchdog()
            self._pids.append(pid)
            self._tell()

    def remove(self, pid: int) -> None:
        with self._lock:
            self._pids.remove(pid)
            self._tell()
            if not self._pids and self._process:
                with self._process:
                    self._process.kill()
                self._process = None

    def _tell(self) -> None:
        if self._process and self._process.stdin:
            with contextlib.suppress(OSError):  # someone killed it; the next `add` starts another
                self._process.stdin.write(f"{' '.join(map(str, self._pids))}\n".encode())


def _start_watchdog() -> "subprocess.Popen[bytes]":
    if sys.platform == "win32":
        command = [sys.executable, "-I", "-S", "-c", _WINDOWS_WATCHDOG]
        flags = subprocess.CREATE_NO_WINDOW | subprocess.CREATE_NEW_PROCESS_GROUP
        environment = None
    else:
        command, flags = ["/bin/sh", "-c", _POSIX_WATCHDOG], 0
        environment = {"PATH": "/usr/bin:/bin:/run/current-system/sw/bin"}
    return subprocess.Popen(
        command,
        bufsize=0,
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        cwd=os.path.abspath(os.sep),
        env=environment,
        start_new_session=True,  # a signal to our process group must not take it along
        creationflags=flags,
    )


_watchdog = _Watchdog()


@contextlib.contextmanager
def ends_with_us(pid: int) -> Iterator[None]:
    """If we die inside the block, even by `kill -9`, the process and its descendants are killed.

    Leaving the block kills nothing. Leave it as soon as the process has ended, since ids are reused.
    """
    _watchdog.add(pid)
    try:
        yield
    finally:
        _watchdog.remove(pid)


def kill_tree(pid: int) -> None:
    """Kill a child that was started in a session of its own, and its descendants. Does not wait."""
    import psutil

    family = []
    with contextlib.suppress(psutil.Error):
        child = psutil.Process(pid)
        if sys.platform != "win32":
            child.suspend()  # so that it does and starts nothing while its descendants are listed
        family.append(child)
        family += child.children(recursive=True)
    for process in family:
        with contextlib.suppress(psutil.Error):
            process.kill()
    if sys.platform != "win32":
        import signal

        with contextlib.suppress(OSError):  # orphans, whom only the process group still ties to it
            os.killpg(pid, signal.SIGKILL)
