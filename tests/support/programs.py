"""Programs that a newcomer may lack, and CI may not."""

import os
import shutil

import pytest


def need(name):
    path = shutil.which(name)
    if path is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{name} is not on PATH")
    return path
