"""What a company network asks of every provider: a key command, a private CA, extra headers."""

import os
import re
import subprocess
from pathlib import Path

from review_lsp.config import Settings
from review_lsp.core.errors import UsageError
from review_lsp.providers.process import child_environment
from review_lsp.providers.protocol import Fault, ProviderError
from review_lsp.system.children import ends_with_us, kill_tree

_KEY_COMMAND_SECONDS = 60


def command_key(settings: Settings) -> str | None:
    """Run `api_key_command`. What it prints is never shown, since it may hold the key."""
    if not settings.api_key_command:
        return None
    with (
        subprocess.Popen(
            settings.api_key_command,
            shell=True,
            cwd=Path.home(),
            env=child_environment(Path.home()),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        ) as process,
        ends_with_us(process.pid),
    ):
        try:
            key = process.communicate(timeout=_KEY_COMMAND_SECONDS)[0].strip()
        except subprocess.TimeoutExpired:
            kill_tree(process.pid)
            raise _no_key(f"did not end in {_KEY_COMMAND_SECONDS} s") from None
    if process.returncode:
        raise _no_key(f"ended with status {process.returncode}")
    if not re.fullmatch(rb"[!-~]+", key):
        raise _no_key("must print the key and nothing else")
    return key.decode()


def _no_key(cause: str) -> ProviderError:
    return ProviderError(Fault.AUTH, f"`api_key_command` {cause}. Try it in a terminal.")


def ca_bundle(settings: Settings) -> str | None:
    if not settings.ca_bundle:
        return None
    import ssl

    path = os.path.expanduser(settings.ca_bundle)
    if not os.path.isabs(path):  # it would be read from the repository under review
        raise UsageError(f"`ca_bundle` is {path}. Give an absolute path.")
    try:
        ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_verify_locations(path)
    except OSError:
        raise UsageError(f"`ca_bundle`: no certificate can be read from {path}. Give a PEM file.") from None
    return path


def headers(settings: Settings) -> dict[str, str]:
    for name, value in settings.headers.items():
        if not re.fullmatch(r"[\w!#$%&'*+.^`|~-]+", name, re.ASCII) or not re.fullmatch(r"[ -~]*", value):
            raise UsageError("`headers`: a name must be one word, and a value one line of ASCII.")
    return {name: value.strip() for name, value in settings.headers.items()}
