"""A service's or a runtime's failure, as one line with the cause and the remedy.

A provider repeats a request that met a busy service by itself, since that keeps the conversation. It leaves
a lost connection to the runner, through `retry_after`. No failure is retried by both.
"""

import re
from collections.abc import Iterable, Mapping

from review_lsp.providers.protocol import Connection, Fault, ProviderError

RETRIES = 2
LONGEST_WAIT = 60.0
# A model may think in silence, and not every runtime passes on the service's keep-alives.
THINKING_PATIENCE = 5

_SECRET_NAME = re.compile(r"KEY|TOKEN|SECRET|PASSWORD|HEADERS", re.IGNORECASE)
_SECRET_SHAPE = re.compile(r"\bsk-[\w*.-]{8,}|(?<=://)[^/\s@]+(?=@)|(?<=[?&])[\w-]+=[^\s\"'&]+")
_QUOTA = re.compile(
    r"insufficient_quota|billing_error|credit balance|current quota|quota exceeded\. |"
    r"(usage|spend(ing)?).?limit|insufficient (credits|balance)",
    re.IGNORECASE,
)
_OVERFLOW = re.compile(
    r"(prompt|input) is too long|context.?(length|window|size)|too many (input )?tokens|"
    r"exceeds the maximum (length|number of tokens)",
    re.IGNORECASE,
)
_NO_MODEL = re.compile(
    r"model_?not_?found|(unknown|invalid|valid) model|\bmodel: |"
    r"model\b.{0,100}(not found|not exist|is not supported|is invalid)",
    re.IGNORECASE,
)


def is_busy(status: int | None) -> bool:
    return status is not None and (status in (408, 429) or status >= 500)


def secrets_in(variables: Mapping[str, str]) -> list[str]:
    return [value for name, value in variables.items() if _SECRET_NAME.search(name)]


class Faults:
    def __init__(self, connection: Connection, secrets: Iterable[str]) -> None:
        self._name = connection.provider
        self._credential = connection.credential
        # A service may quote a header's token without its "Bearer".
        words = {word for secret in secrets for word in secret.split() if len(word) >= 8}
        self._secrets = sorted(words, key=len, reverse=True)

    def refusal(
        self, model: str, status: int | None, detail: str, code: str = "", wait: float | None = None
    ) -> ProviderError:
        """`code` is the vendor's name for the error, and `wait` its Retry-After."""
        text = f"{code} {detail}"
        if status == 402 or _QUOTA.search(text):
            fault, cause = Fault.QUOTA, f"The quota of {self._credential} is used up"
            remedy = "Add credit or raise the limit."
        elif status in (401, 403) or code == "authentication_failed":
            fault, cause = Fault.AUTH, f"The service refused {self._credential}"
            remedy = "Check that it is valid and may use this model."
            if self._credential.startswith("no key"):
                cause, remedy = "The service wants a key", "Set your vendor's key variable, or `api_key_command`."
        elif status != 429 and (status == 413 or _OVERFLOW.search(text)):
            fault, cause = Fault.OVERFLOW, f"The request is too large for {model}"
            remedy = "Set `context_tokens` to the model's real context size."
        elif is_busy(status):
            fault, cause, remedy = Fault.BUSY, "The service is busy or failing", "Try again later."
            if wait is not None and wait > LONGEST_WAIT:
                length = "over a minute" if wait == float("inf") else f"{wait:.0f} s"
                cause = f"The service asks for a wait of {length}, which is too long"
            elif status == 429:
                cause, remedy = "The rate limit is reached", "Try again later, or lower `concurrency`."
        elif _NO_MODEL.search(text):
            fault, cause = Fault.MODEL, f"The model {model} is unknown or not open to you"
            remedy = "Choose another with --model or `utility_model`."
        else:
            fault, cause = Fault.REJECTED, "The service rejected the request"
            remedy = "Check `model` and `base_url`."
        return self._error(fault, cause, f"HTTP {status}: {detail}" if status else detail, remedy)

    def lost(self, detail: str) -> ProviderError:
        cause = "The connection to the service failed"
        if re.search(r"certificate|\bSSL\b|\bTLS\b", detail, re.IGNORECASE):
            return self._error(Fault.CONNECTION, cause, detail, "For a private CA, set `ca_bundle`.")
        remedy = "Check the network, the proxy, `base_url` and `ca_bundle`."
        return self._error(Fault.CONNECTION, cause, detail, remedy, retry_after=0.5)

    def stalled(self, seconds: float) -> ProviderError:
        cause, remedy = f"The service sent nothing for {seconds:g} s", "Try again, or raise `stall_seconds`."
        return self._error(Fault.CONNECTION, cause, "", remedy, retry_after=0)

    def died(self, detail: str) -> ProviderError:
        """The runtime ended in mid-task; a new one may do better."""
        remedy = "Try again; if it recurs, run `review-lsp doctor --test`."
        return self._error(Fault.RUNTIME, "The runtime stopped", detail, remedy, retry_after=0)

    def unusable(self, detail: str) -> ProviderError:
        """The runtime would not start, or not with our safety options."""
        remedy = f"Check its version and settings, or set `{self._name}_path`."
        return self._error(Fault.RUNTIME, "The runtime cannot be used", detail, remedy)

    def scrubbed(self, text: str) -> str:
        for secret in self._secrets:
            text = text.replace(secret, "***")
        return _SECRET_SHAPE.sub("***", text)

    def _error(
        self, fault: Fault, cause: str, detail: str, remedy: str, retry_after: float | None = None
    ) -> ProviderError:
        words = self.scrubbed(detail[:20_000]).split()
        line = "".join(filter(str.isprintable, " ".join(words))).rstrip(".: ")
        quoted = f" ({line[:240]}{'…' * (len(line) > 240)})" if line else ""
        return ProviderError(fault, f"{self._name}: {cause}{quoted}. {remedy}", retry_after)
