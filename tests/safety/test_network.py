"""In a network namespace of its own, a review's only connections are to the chosen endpoint."""

import json
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.model import ScriptedModel
from tests.support.programs import need
from tests.support.repository import Repo
from tests.support.reviewer import Reviewer
from tests.support.shop import AFTER, BEFORE, DISCOUNT


@pytest.mark.skipif(sys.platform != "linux", reason="needs network namespaces")
@pytest.mark.parametrize("provider", ["claude", "codex", "api"])
def test_nothing_but_the_endpoint_is_tried(repo, provider):
    isolated = [need("unshare"), "--net", "--map-root-user"]
    if subprocess.run([*isolated, "true"], capture_output=True).returncode:
        pytest.skip("this user may not make namespaces")
    repo.change(BEFORE, AFTER)
    inside = [sys.executable, "-m", __name__, need("ip"), str(repo.root), provider, json.dumps(repo.env)]
    seen = json.loads(subprocess.check_output([*isolated, *inside], cwd=Path(__file__).parents[2]))
    assert seen == {"titles": [DISCOUNT["title"]], "strays": [], "misses": 0, "misses with one more": 1}


def misses():
    """The kernel's count of all that found no route or no listener. A name look-up is one or the other."""
    rows = [row.split() for row in Path("/proc/net/snmp").read_text().splitlines()]
    counts = {
        names[0] + n: int(v)
        for names, values in zip(rows[::2], rows[1::2], strict=True)
        for n, v in zip(names[1:], values[1:], strict=True)
    }
    return counts["Ip:OutNoRoutes"] + counts["Udp:OutDatagrams"] + counts["Tcp:AttemptFails"]


if __name__ == "__main__":
    ip, root, provider, env = sys.argv[1:]
    subprocess.run([ip, "link", "set", "lo", "up"], check=True)
    with ScriptedModel(Reviewer(DISCOUNT)) as model:
        titles = Repo(root, json.loads(env) | model.env(provider)).review().titles
        seen = {"titles": titles, "strays": model.strays, "misses": misses()}
    with socket.socket() as closed, socket.socket() as probe:  # shows that the counters count
        closed.bind(("127.0.0.1", 0))
        probe.connect_ex(closed.getsockname())
    print(json.dumps(seen | {"misses with one more": misses()}))
