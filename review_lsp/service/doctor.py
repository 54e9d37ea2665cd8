"""What is set up, what is missing, and how to mend it."""

from dataclasses import dataclass, field
from pathlib import Path

from review_lsp.config import Configuration, Layer, user_file
from review_lsp.core.errors import ReviewError
from review_lsp.core.events import nobody
from review_lsp.git.command import Git
from review_lsp.providers import survey
from review_lsp.service.choice import Choice, choose_provider
from review_lsp.service.project import Project
from review_lsp.system.programs import find_program

_PRIVATE = ("headers", "api_key_command")


@dataclass(frozen=True)
class Check:
    name: str
    ok: bool
    text: str
    required: bool = True


@dataclass
class Diagnosis:
    checks: list[Check] = field(default_factory=list)
    settings: list[tuple[str, str, str]] = field(default_factory=list)  # key, value, source

    @property
    def ok(self) -> bool:
        return all(check.ok for check in self.checks if check.required)


async def diagnose(folder: Path, overrides: tuple[Layer, ...], test: bool = False) -> Diagnosis:
    found = Diagnosis()
    add = found.checks.append
    own = None
    try:
        add(Check("git", True, Git(Path(folder.anchor)).text("version")))
        project = Project.containing(folder)
        add(Check("repository", True, str(project.root)))
        own = project.own_settings()
        project.store.shown()
    except ReviewError as error:
        name = ("git", "repository", "store")[len(found.checks)]
        add(Check(name, False, str(error), required=name != "repository"))
    for name in ("gh", "glab"):
        path = find_program(name)
        add(Check(name, bool(path), path or "Not on PATH. Only --pr needs it.", required=False))
    try:
        configuration = Configuration.load(*overrides)
        settings = configuration.settings(own)
    except ReviewError as error:
        add(Check("settings", False, str(error)))
        return found
    add(Check("settings", True, f"{user_file()}{'' if user_file().exists() else ' (not created)'}"))
    found.settings = [(key, _shown(key, getattr(settings, key)), at) for key, at in configuration.sources(own).items()]

    found.checks += [Check(each.name, bool(each.connection), each.advice, False) for each in survey(settings)]
    try:
        choice = await choose_provider(settings, nobody)
        add(Check("provider", not choice.lacks_model, _described(choice)))
        if test and choice.connection:
            from review_lsp.review.journal import Journal
            from review_lsp.review.question import probe

            usage = await probe(choice.connection, settings, Journal(lambda event: None))
            add(Check("test", True, f"{choice.connection.model} answered in {usage.seconds:.1f} s."))
    except ReviewError as error:
        add(Check("test" if found.checks[-1].name == "provider" else "provider", False, str(error)))
    return found


def _described(choice: Choice) -> str:
    if choice.lacks_model:
        return "None is set up, so a review would run only the built-in checks. Any one of those above will do."
    return f"{choice.connection.provider if choice.connection else 'checks'} would be used. {choice.why}"


def _shown(key: str, value: object) -> str:
    from review_lsp.review.secrets import mask

    if value in (None, (), {}):
        return "-"
    if key in _PRIVATE:
        return "(set)"
    return ", ".join(value) if isinstance(value, tuple) else mask(str(value))
