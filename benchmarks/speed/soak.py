"""200 reviews on one server, with edits and cancels: memory, processes and descriptors stay flat."""

import random
import time
from collections import Counter

from benchmarks.speed import inputs
from benchmarks.speed.client import OURS, Client
from benchmarks.speed.timing import Row

RUNS, WARM = 200, 40


def rows(folder, models):
    repo = inputs.repository(folder / "soak", 200)
    inputs.plant(repo, files=3)
    uri, chance = repo.uri(inputs.path_of(0)), random.Random(0)
    endings, figures = Counter(), {}
    with Client(OURS, repo, models["claude"]) as client:
        client.open(uri, repo.read(inputs.path_of(0)))
        for run in range(1, RUNS + 1):
            client.type(uri, 0, f"# Edit {run}.\n")
            client.command("run")
            if run % 3 == 0:
                time.sleep(chance.random() / 2)
                client.command("cancel")
            while "No review is running" in (ending := client.outcome()):
                pass
            endings[ending.partition(".")[0]] += 1
            client.command("status")
            client.messages.clear()
            if run in (WARM, RUNS):
                time.sleep(1)
                server = client.process
                left = len(server.children(recursive=True)) + len(list((repo.root.parent / "home/tmp").iterdir()))
                figures[run] = server.memory_info().rss / 2**20, server.num_fds(), server.num_threads(), 1 + left
    assert endings.keys() <= {"AI review: 3 important in 3 files", "Review cancelled"}, endings
    names = (("Memory", "MB"), ("Descriptors", ""), ("Threads", ""), ("Processes and temporary files", ""))
    for (name, unit), early, late in zip(names, figures[WARM], figures[RUNS], strict=True):
        note = f"{endings['Review cancelled']} cancelled" if unit else ""
        yield Row(f"{name} after {RUNS} runs", late, f"after {WARM}", early, unit, note)
