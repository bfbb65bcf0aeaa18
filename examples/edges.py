"""Find the edges of a sparse drawing, pool them, and draw all three.

python examples/edges.py edges.png
"""

import sys

import numpy as np
from matplotlib.figure import Figure

import rarefy as rf

SOBEL = np.array([[-1.0, 0, 1], [-2, 0, 2], [-1, 0, 1]])
EDGES = """
across[i,j] = I[i+p, j+q] * F[p,q]
down[i,j] = I[i+p, j+q] * F[q,p]
E[i,j] = hypot(across[i,j], down[i,j])
"""


def drawing(side=192, discs=9):
    rng, (rows, columns) = np.random.default_rng(4), np.indices((side, side))
    image = np.zeros((side, side))
    for row, column in rng.integers(20, side - 20, (discs, 2)):
        image[np.hypot(rows - row, columns - column) < rng.integers(6, 17)] = rng.integers(2, 5)
    return rf.asarray(image, "dcsr")


def main(path="edges.png"):
    image = drawing()
    # Inside a disc the taps cancel. Those zeros would be stored, but for `prune`.
    edges = rf.compute(EDGES, I=image, F=rf.asarray(SOBEL, "dcsr"), prune=True)
    pooled = rf.compute("P[i,j] = max(E[4*i+p, 4*j+q], p, q)", E=edges, sizes={"p": 4, "q": 4})
    panels = {"Drawing": image, "Edges": edges, "4x4 maxima": pooled}
    figure = Figure(figsize=(7.5, 2.75), layout="constrained")
    for axes, (name, tensor) in zip(figure.subplots(1, 3), panels.items(), strict=True):
        title = f"{name}: {tensor.nnz:,} of {tensor.size:,}"
        print(title, "stored")
        axes.imshow(tensor.to_numpy(), cmap="Blues", interpolation="nearest")
        axes.set(xticks=[], yticks=[])
        axes.set_title(title, fontsize=10)
    figure.savefig(path, dpi=100)


if __name__ == "__main__":
    main(*sys.argv[1:])
