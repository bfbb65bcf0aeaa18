"""Draws every case's speed-up."""

from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullLocator

from .report import speedup


def draw(table, threads, path):
    kernels = list(dict.fromkeys(kernel for kernel, _ in table))
    figure = Figure(figsize=(8, 1.5 + 0.26 * len(kernels)), layout="constrained")
    axes = figure.subplots()
    heights = [kernels.index(kernel) for kernel, _ in table]
    for peer, label, style in (
        ("scipy", "over SciPy", {"facecolors": "none", "edgecolors": "0.5", "s": 60}),
        (None, "over the fastest peer", {"color": "tab:blue", "s": 24}),
    ):
        axes.scatter([speedup(row, peer) for row in table.values()], heights, label=label, **style)
    axes.axvline(1, color="black", linewidth=1)
    axes.set_xscale("log")
    axes.xaxis.set(major_locator=LogLocator(subs=(1, 2, 5)), minor_locator=NullLocator())
    axes.xaxis.set_major_formatter("{x:g}x")
    axes.set_yticks(range(len(kernels)), kernels)
    axes.set_ylim(len(kernels) - 0.5, -0.5)
    axes.grid(alpha=0.25)
    axes.set_axisbelow(True)
    axes.set_title(f"rarefy's speed-up on {threads} thread(s), one mark for each input")
    figure.legend(loc="outside lower center", ncols=2, frameon=False)
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path, dpi=110)
