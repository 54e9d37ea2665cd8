import pytest
from hypothesis import settings

from tests.support import shop as shop_change
from tests.support.editor import Editor
from tests.support.environment import clean_environment
from tests.support.model import ScriptedModel
from tests.support.repository import Repo
from tests.support.reviewer import Reviewer

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=150)
settings.load_profile("seeded")


@pytest.fixture
def env(tmp_path):
    return clean_environment(tmp_path / "home")


@pytest.fixture
def repo(tmp_path, env):
    return Repo(tmp_path / "repo", env)


@pytest.fixture
def provider():
    """Parametrise a test by this name to run it on another provider."""
    return "claude"


@pytest.fixture
def model(env, provider):
    """A model that finds nothing until it is given a script."""
    with ScriptedModel(Reviewer()) as scripted:
        env.update(scripted.env(provider))
        yield scripted


@pytest.fixture
def shop(repo, model):
    """A repository with two faults in its uncommitted change, and a model that finds them."""
    model.script = Reviewer(shop_change.EMPTY, shop_change.DISCOUNT, verdicts=dict(shop_change.VERDICTS))
    return repo.change(shop_change.BEFORE, shop_change.AFTER)


@pytest.fixture
async def start_editor():
    editors = []

    async def start(repo, encoding="utf-16", **options):
        editors.append(Editor(repo, encoding))
        return await editors[-1].start(**options)

    yield start
    for editor in editors:
        await editor.stop()
