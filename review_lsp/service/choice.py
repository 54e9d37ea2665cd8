"""Which provider a run uses. One that was asked for is never swapped for another."""

from dataclasses import dataclass

from review_lsp.config import Settings, remember_provider
from review_lsp.core.errors import UsageError
from review_lsp.core.events import Choose
from review_lsp.providers import survey
from review_lsp.providers.protocol import Connection

NO_MODEL = (
    "No model looked at this change; only the built-in checks ran. "
    "Set ANTHROPIC_API_KEY, or run `review-lsp doctor` for the other ways to set one up."
)


@dataclass(frozen=True)
class Choice:
    connection: Connection | None
    why: str

    @property
    def lacks_model(self) -> bool:
        return self.why == NO_MODEL


async def choose_provider(settings: Settings, choose: Choose) -> Choice:
    if settings.provider == "checks":
        return Choice(None, "`provider` asks for the built-in checks alone.")
    found = {each.name: each for each in survey(settings)}
    if settings.provider:
        asked = found[settings.provider]
        if asked.connection is None:
            raise UsageError(f"The {asked.name} provider cannot be used. {asked.advice}")
        return Choice(asked.connection, "`provider` names it.")
    usable = [name for name, each in found.items() if each.connection]
    if len(usable) < 2:
        return Choice(found[usable[0]].connection, "It is the only one set up.") if usable else Choice(None, NO_MODEL)
    name = await choose("Which provider should review your changes? The choice is remembered.", usable)
    if name not in usable or name is None:
        raise UsageError(f"Several providers are set up: {', '.join(usable)}. Name one with `provider` or --provider.")
    try:
        remember_provider(name)
    except OSError:
        return Choice(found[name].connection, "You chose it; the choice could not be saved.")
    return Choice(found[name].connection, "You chose it.")
