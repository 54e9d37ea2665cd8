"""The clipboard, for editors with no plugin. LSP has no request for it."""

import base64
import contextlib
import os
import subprocess

from review_lsp.system.programs import find_program

# The variable that says the program has a desktop to talk to, its arguments, and the encoding that it reads.
_PROGRAMS = (
    ("PATH", ("pbcopy",), "utf-8"),
    ("WAYLAND_DISPLAY", ("wl-copy",), "utf-8"),
    ("DISPLAY", ("xclip", "-selection", "clipboard"), "utf-8"),
    ("DISPLAY", ("xsel", "--clipboard", "--input"), "utf-8"),
    ("SYSTEMROOT", ("clip",), "utf-16"),
    ("WSL_DISTRO_NAME", ("clip.exe",), "utf-16"),
)


def copy_by_program(text: str) -> bool:
    for variable, (name, *arguments), encoding in _PROGRAMS:
        if os.environ.get(variable) and (program := find_program(name)):
            with contextlib.suppress(OSError, subprocess.SubprocessError):
                quiet = subprocess.DEVNULL
                data = text.encode(encoding)
                subprocess.run([program, *arguments], input=data, stdout=quiet, stderr=quiet, timeout=3, check=True)
                return True
    return False


def copy_by_terminal(text: str) -> bool:
    """Whether OSC 52 was sent. No terminal says whether it obeyed."""
    if os.environ.get("TERM", "dumb") != "dumb":
        with contextlib.suppress(OSError):
            terminal = os.open("/dev/tty", os.O_WRONLY)
            with open(terminal, "wb") as stream:
                stream.write(b"\x1b]52;c;%s\x07" % base64.b64encode(text.encode()))
            return True
    return False
