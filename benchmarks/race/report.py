"""The race's tables."""

from benchmarks.race.heat import Heat
from benchmarks.tables import table

PEER = "Reviewate"
LEGEND = """\
first: the first validated finding. floor: the model's own time on the critical path. overhead: the rest, against it.
cost: input-token equivalents. RSS, PSS: the process tree's peak; PSS counts shared pages once.
Totals are sums, but for memory, which is the highest. A ratio is Reviewate's figure over review-lsp's.
A scripted model replays a model-labelled record. This measures each pipeline's shape, not a model's skill."""

_TOKENS = ("uncached", "written", "read", "output")
_COLUMNS = {
    "time s": ("seconds", ".1f"),
    "first s": ("first", ".1f"),
    "calls": ("calls", ".0f"),
    **{kind: (kind, ",.0f") for kind in _TOKENS},
    "cost": ("cost", ",.0f"),
    "RSS MB": ("rss_mb", ".0f"),
    "PSS MB": ("pss_mb", ".0f"),
    "floor s": ("floor", ".1f"),
}

Figures = dict[str, dict[str, float]]  # by reviewer


def totals(heats: list[Heat]) -> Figures:
    total: Figures = {}
    for heat in heats:
        own = total.setdefault(heat.reviewer, {})
        for key, value in heat.figures.items():
            own[key] = max(own.get(key, 0), value) if key.endswith("_mb") else own.get(key, 0) + value
    return total


def ratios(figures: Figures) -> Figures:
    return {
        reviewer: {key: figures[PEER][key] / value for key, value in own.items() if value and key not in _TOKENS}
        for reviewer, own in figures.items()
        if reviewer != PEER and PEER in figures
    }


def comparison(title: str, figures: Figures) -> str:
    rows, better = [[title, *_COLUMNS, "overhead"]], ratios(figures)
    for reviewer, own in figures.items():
        spare = own["seconds"] - own["floor"]
        overhead = f"{spare:.1f} s, {spare / own['floor']:.0%}" if own["floor"] else ""
        rows.append([reviewer, *(format(own[key], form) for key, form in _COLUMNS.values()), overhead])
        if ratio := better.get(reviewer):
            rows.append(
                ["  ratio", *(f"{ratio[key]:.2f}×" if key in ratio else "" for key, _ in _COLUMNS.values()), ""]
            )
    return table(rows)


def timeline(heat: Heat) -> str:
    rows = [["role", "model", "look-ups", "turn", "start", "end", "lag", *_TOKENS, "cost"]]
    for call in heat.timeline:
        labels = [call["role"], call["model"], ",".join(map(str, call["lookups"])) or "-", str(call["turn"])]
        times = [f"{call[key]:.2f}" for key in ("start", "end", "lag")]
        rows.append([*labels, *times, *(f"{call[key]:,.0f}" for key in (*_TOKENS, "cost"))])
    title = f"{heat.case}, {heat.reviewer}. lag: how much later a call started than the model alone would allow."
    return f"{title}\n{table(rows, labels=3)}\nexit at {heat.figures['seconds']:.2f}"
