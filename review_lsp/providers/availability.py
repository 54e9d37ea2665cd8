"""Whether a provider can be used, found out without starting it or importing its library."""

import importlib.util
import os
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

from review_lsp.config import Settings
from review_lsp.core.errors import UsageError
from review_lsp.providers.protocol import Connection
from review_lsp.system.programs import find_program

KEY_COMMAND = "the key from api_key_command"


@dataclass(frozen=True, slots=True)
class Availability:
    """`connection` is None if the provider is unusable. `advice` is one line: why, and how to mend it."""

    name: str
    connection: Connection | None
    advice: str


def connect(
    name: str, settings: Settings, model: str, utility: str | None, credential: str, url: str | None = None
) -> Connection:
    """`utility` is the vendor's small model, which another endpoint may not serve."""
    url = settings.base_url or url
    usual = model if settings.base_url else utility or model
    where = f" at {endpoint(url)}" if url else ""
    return Connection(name, model, settings.utility_model or usual, credential + where)


def endpoint(url: str) -> str:
    """The URL without the parts that may hold a credential."""
    try:
        parts = urlsplit(url)
    except ValueError:
        raise UsageError("The endpoint's address is not a valid URL. Check `base_url`.") from None
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path.rstrip('/')}"


def named_program(setting: str, value: str) -> str:
    """A relative path would be read against the repository under review."""
    path = os.path.expanduser(value)
    found = path if os.path.dirname(path) else find_program(path)
    if not (found and os.path.isabs(found) and os.path.isfile(found) and os.access(found, os.X_OK)):
        raise UsageError(f"`{setting}` is {value}, which is not a program. Give its absolute path.")
    return found


def bundled_program(package: str, folder: str, name: str) -> str | None:
    spec = importlib.util.find_spec(package)
    if not spec or not spec.origin:
        return None
    path = Path(spec.origin).parent / folder / (f"{name}.exe" if os.name == "nt" else name)
    return str(path) if path.is_file() else None
