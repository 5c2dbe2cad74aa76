"""Results, as pictures."""

from pathlib import Path

import matplotlib.pyplot as plt
from cliffs import Curve
from steep_scores import DEVIATIONS
from tables import Table, text_of

plt.rcParams.update({"svg.fonttype": "none", "axes.spines.top": False, "axes.spines.right": False})


def draw_peers(losses: Table, hardware: str, file: Path) -> None:
    peers = losses.columns[losses.columns.index("opdock") + 1 : -1]
    figure, axes = plt.subplots(figsize=(9, 3.4), layout="constrained")
    for index, peer in enumerate(peers):
        pairs = enumerate(zip(losses.column(peer), losses.column("opdock"), strict=True))
        gains = {row + 0.8 * (index + 0.5) / len(peers) - 0.4: float(a) / float(b) for row, (a, b) in pairs if a}
        bars = axes.bar(list(gains), list(gains.values()), 0.8 / len(peers), label=peer, log=True)
        axes.bar_label(bars, [text_of(gain) for gain in gains.values()], fontsize=8)
    axes.axhline(1, color="black", linewidth=0.8)
    axes.set_xticks(range(len(losses.rows)), [str(name) for name in losses.column("Workload")])
    axes.set(ylabel="Times as long as opdock", title=f"CRF loss and gradients on {hardware}")
    figure.legend(loc="outside right center", frameon=False)
    figure.savefig(file, metadata={"Date": None})


def draw_sweeps(curves: list[Curve], file: Path) -> None:
    sweeps = list(dict.fromkeys(curve.others for curve in curves))
    figure, panels = plt.subplots(1, len(sweeps), figsize=(12, 3), layout="constrained")
    for curve in curves:
        axes = panels[sweeps.index(curve.others)]
        axes.loglog(curve.sizes, curve.nanoseconds_per_token, label=curve.op)
        axes.minorticks_off()
        axes.set(
            xlabel=curve.dimension.capitalize(), title=curve.others, ylim=(1, 1e5 if curve.dimension == "tags" else 1e3)
        )
    panels[0].set_ylabel("ns per token")
    panels[0].legend(frameon=False)
    figure.savefig(file, metadata={"Date": None})


def draw_deviations(table: Table, file: Path) -> None:
    names = list(dict.fromkeys(table.column("Workload")))
    figure, panels = plt.subplots(1, len(names), figsize=(12, 3), layout="constrained", sharey=True)
    for name, variant, *multiples, _ in table.rows:
        axes = panels[names.index(name)]
        axes.semilogx(DEVIATIONS, [1, *multiples], label=variant if name == names[0] else None)
        axes.set(xlabel="Deviation", title=name)
        axes.set_xticks([1, 10, 100], ["1", "10", "100"])
    panels[0].set(ylabel="Times as long as at 1", ylim=(0, None))
    figure.legend(loc="outside lower center", ncols=5, frameon=False)
    figure.savefig(file, metadata={"Date": None})
