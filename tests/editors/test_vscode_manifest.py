"""The VS Code extension's settings against the server's."""

import json
import re
from pathlib import Path

from review_lsp.config import REPOSITORY_KEYS, Settings

MANIFEST = json.loads((Path(__file__).parents[2] / "editors/vscode/package.json").read_text(encoding="utf-8"))
DECLARED = {
    re.sub("[A-Z]", lambda letter: f"_{letter[0].lower()}", name.removeprefix("aiReview.")): setting
    for group in MANIFEST["contributes"]["configuration"]
    for name, setting in group["properties"].items()
}


def test_every_setting_is_offered_with_the_servers_default_and_choices():
    assert DECLARED.keys() == Settings.model_fields.keys() | {"server_path", "group_by"}
    defaults = Settings().model_dump(mode="json")
    for name, default in defaults.items():
        declared = DECLARED[name]
        assert declared["default"] in ((None, "") if default is None else (default,)), name
        assert declared["markdownDescription"]
        for choice in filter(None, declared.get("enum", ())):
            Settings(**{name: choice})
        for choice in declared.get("items", {}).get("enum", ()):
            Settings(**{name: [choice]})


def test_a_workspace_may_set_only_what_a_repository_may_and_how_findings_look():
    open_to_workspaces = {name for name, each in DECLARED.items() if each["scope"] not in ("application", "machine")}
    looks = {name for name in Settings.model_fields if name.startswith("level_")}

    assert open_to_workspaces == {*REPOSITORY_KEYS, *looks, "lowest_priority", "show_uncertain"}
