import os
import tempfile
from unittest import mock

import pytest

from tests.providers.harness import RUNTIMES, Bench
from tests.support.environment import clean_environment
from tests.support.model import Answer, ScriptedModel


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    folder = tmp_path / "home"
    monkeypatch.setattr(tempfile, "tempdir", str(folder / "tmp"))
    with mock.patch.dict(os.environ, clean_environment(folder), clear=True):
        yield folder


@pytest.fixture(params=RUNTIMES)
def runtime(request):
    return request.param


@pytest.fixture
async def bench(runtime, home):
    with ScriptedModel(lambda request: Answer({})) as model:
        bench = Bench(runtime, model)
        yield bench
        await bench.close()
