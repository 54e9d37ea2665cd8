"""Finding and masking credentials, with no network and no guess at entropy."""

import re
from collections.abc import Iterator
from functools import cache
from importlib import import_module
from typing import NamedTuple

MASK = "[masked]"

_SECRET_FILE = re.compile(
    r"""(?:^|/)(?:
        \.env(?:[._-][^/]*)? | [^/]+\.env | \.envrc | \.dev\.vars
      | id_(?:rsa|dsa|ecdsa|ed25519)(?:_\w+)? | [^/]+\.(?:pem|key|p8|p12|pfx|jks|keystore|ppk|kdbx)
      | [._]netrc | \.pgpass | \.pypirc | \.htpasswd | \.git-credentials | \.?credentials(?:\.json)?
      | [^/]+\.tfstate(?:\.backup)? | \.?secrets\.(?:json|ya?ml|toml) | kubeconfig
    )$""",
    re.VERBOSE | re.IGNORECASE,
)
_TEMPLATE_FILE = re.compile(r"[._-](?:example|sample|template|dist|defaults)(?:\.env)?$", re.IGNORECASE)
_CONFIG_FILE = re.compile(r"\.(?:ya?ml|ini|cfg|conf|cnf|properties|tfvars|npmrc|md|txt)$|\.env\b", re.IGNORECASE)

# detect-secrets' detectors: those whose match is certainly a credential, and those only worth masking.
_CERTAIN = {
    "aws": "AWSKeyDetector",
    "azure_storage_key": "AzureStorageKeyDetector",
    "github_token": "GitHubTokenDetector",
    "gitlab_token": "GitLabTokenDetector",
    "openai": "OpenAIDetector",
    "pypi_token": "PypiTokenDetector",
    "sendgrid": "SendGridDetector",
    "slack": "SlackDetector",
    "square_oauth": "SquareOAuthDetector",
    "stripe": "StripeDetector",
}
_LIKELY = {"basic_auth": "BasicAuthDetector", "discord": "DiscordBotTokenDetector"}
# Formats that it does not know yet.
_MORE = (
    ("Anthropic API key", r"sk-ant-[a-z]{3,5}\d\d-[\w-]{32,}", True),
    ("OpenAI API key", r"sk-(?:proj|svcacct|admin)-[\w-]{40,}", True),
    ("GitHub token", r"github_pat_\w{60,}", True),
    ("npm token", r"npm_[A-Za-z0-9]{36}", True),
    ("Hugging Face token", r"hf_[A-Za-z]{34}\b", True),
    ("API key", r"sk[-_](?=[\w-]*\d)[\w-]{32,}", False),
    ("Google API key", r"AIza[\w-]{35}", False),
    ("JSON web token", r"eyJ[\w-]{8,2000}\.eyJ[\w-]+\.[\w-]+", False),
    ("bearer token", r"Bearer (?P<value>(?=[\w.+/~-]*\d)[\w.+/~-]{20,}=*)", False),
)
_NAME = r"(?:(?P<password>pass(?:word|wd|phrase))|secret|token|(?:api|access|secret|private|signing)[_-]?key)"
_ASSIGNS = r"""["'\]]{0,2}(?: ?: ?\w{1,9})? *(?::=|=>|[:=]) *"""
_QUOTED = re.compile(rf"""{_NAME}{_ASSIGNS}b?(["'`])(?P<value>[^\s"'`]{{6,}})\2""")
_BARE = re.compile(rf"""{_NAME} *[:=] *(?P<value>[^\s"'`(),;]{{6,}}) *(?:#.*)?$""", re.MULTILINE)
_PLACEHOLDER = re.compile(r"[$<{%\[(]|.*(?:\$\{|\{\{|\{\w*\})|[A-Z]+(?:_[A-Z0-9]+)+$|(?i:\w*pass(?:word|wd))$")
_KEY_HEADER = re.compile(r"BEGIN [A-Z0-9 ]{0,20}PRIVATE KEY(?: BLOCK)?|PuTTY-User-Key-File-\d")
_KEY_BODY = re.compile(r"[A-Za-z0-9+/=]{40,}")
_KEY_PART = re.compile(r"[A-Za-z0-9+/=]{3,}")
_TOKEN_TAIL = re.compile(r"[\w-]*")
_ASCII_LOWER = {code: code + 32 for code in range(65, 91)}  # str.lower can change a text's length


class Secret(NamedTuple):
    start: int
    end: int
    kind: str
    certain: bool


def why_secret(path: str) -> str | None:
    secret = _SECRET_FILE.search(path) and not _TEMPLATE_FILE.search(path)
    return "a file of this name holds secrets, so it is never sent" if secret else None


def mask(text: str, path: str = "") -> str:
    return masked(text, find_secrets(text, path))


def masked(text: str, secrets: list[Secret]) -> str:
    """No secret holds a line break, so every line keeps its number."""
    parts, done = [], 0
    for secret in secrets:
        if secret.start >= done:
            parts += [text[done : secret.start], MASK]
        done = max(done, secret.end)
    return "".join([*parts, text[done:]])


def find_secrets(text: str, path: str = "") -> list[Secret]:
    found = [*_tokens(text), *_private_keys(text), *_assigned(text, path)]
    return sorted(found, key=lambda secret: (secret.start, not secret.certain))


@cache
def _patterns() -> list[tuple[str, re.Pattern[str], bool]]:
    patterns = [(kind, re.compile(pattern, re.ASCII), certain) for kind, pattern, certain in _MORE]
    for module, name in (_CERTAIN | _LIKELY).items():
        detector = getattr(import_module(f"detect_secrets.plugins.{module}"), name)
        patterns += [(detector.secret_type, pattern, module in _CERTAIN) for pattern in detector.denylist]
    return patterns


def _tokens(text: str) -> Iterator[Secret]:
    for kind, pattern, certain in _patterns():
        for match in pattern.finditer(text):
            # A pattern's last group is the secret if it ends the match; other groups are prefixes.
            group = match.lastindex if match.lastindex and match.end(match.lastindex) >= match.end() - 1 else 0
            start, end = match.span(group)
            if not group:
                if text[start - 1 : start].isalnum() and text[start - 2 : start - 1] != "\\":
                    continue  # the middle of a longer word
                end = (_TOKEN_TAIL.match(text, end) or match).end()
            value = text[start:end]
            if not _PLACEHOLDER.match(value):
                example = "EXAMPLE" in value.upper() or "XXXXXX" in value.upper() or len(set(value[-16:])) < 5
                yield Secret(start, end, kind, certain and not example and len(value) >= 20)


def _private_keys(text: str) -> Iterator[Secret]:
    done = 0
    for header in _KEY_HEADER.finditer(text):
        start = header.end()
        # Code that only names the header has no key after it.
        if start < done or not (body := _KEY_BODY.search(text, start, start + 300)):
            continue
        if "END " in text[start : body.start()]:
            continue
        end = text.find("-END ", start, start + 20_000)
        parts = (
            _KEY_PART.finditer(text, body.start(), end) if end > 0 else _KEY_BODY.finditer(text, start, start + 8000)
        )
        for index, part in enumerate(parts):
            done = part.end()
            yield Secret(*part.span(), "Private key", index == 0)


def _assigned(text: str, path: str) -> Iterator[Secret]:
    lower = text.lower() if text.isascii() else text.translate(_ASCII_LOWER)
    is_config = bool(_CONFIG_FILE.search(path))
    for pattern in (_QUOTED, _BARE):
        for match in pattern.finditer(lower):
            start, end = match.span("value")
            value = text[start:end]
            # In code, a bare word is a name. In a script, `TOKEN=word` is a value.
            in_script = pattern is _BARE and text[match.start() : start].isupper() and " " not in match[0]
            if (pattern is _BARE and not (is_config or in_script)) or _PLACEHOLDER.match(value):
                continue
            random = len(value) >= 12 and any(map(str.isdigit, value)) and "://" not in value
            if match["password"] or random:
                yield Secret(start, end, "Assigned secret", False)
