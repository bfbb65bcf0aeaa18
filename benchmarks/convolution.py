"""Time sparse convolution.

    python benchmarks/convolution.py density    # beside PyTorch's dense float32 convolution
    python benchmarks/convolution.py points     # ten times the points, in a cube of side 10**9

Both sides use RAREFY_NUM_THREADS threads. Each gets its input in its own layout beforehand.
"""

import argparse
import itertools
import math
import time
from functools import partial

import numpy as np

import rarefy as rf
from rarefy.runtime.host import default_threads

DENSITIES = (0.5, 0.3, 0.2, 0.1, 0.05, 0.02, 0.01, 0.001, 0.0001)


def best_time(call, repeats):
    call()
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return min(times)


def break_even(speedups):
    """The density below which rarefy leads, interpolated on logarithmic axes."""
    points = sorted(zip(DENSITIES, speedups, strict=True))
    if points[0][1] < 1:
        return f"below {points[0][0]:.2%}"
    for (low, ahead), (high, behind) in itertools.pairwise(points):
        if behind < 1:
            density = low * (high / low) ** (math.log(ahead) / math.log(ahead / behind))
            return f"{density:.0%} ({1 - density:.0%} zeros)"
    return f"above {points[-1][0]:.0%}"


def sweep(side, channels, repeats):
    import torch

    torch.set_num_threads(default_threads())
    rng = np.random.default_rng(0)
    w = rng.standard_normal((3, 3, channels, channels), np.float32)
    weights = torch.from_numpy(w.transpose(3, 2, 0, 1).copy())
    print(f"\n{side}x{side} image, 3x3 filter, {channels} to {channels} channels. Times in ms.\n")
    print("| Sites stored | PyTorch | Sparse result | Dense result | Speed-up of the faster |")
    print("|--:|--:|--:|--:|--:|")
    speedups = {"sparse": [], "dense": []}
    for density in DENSITIES:
        x = rng.standard_normal((1, side, side, channels), np.float32)
        x *= rng.random((1, side, side, 1)) < density
        X = rf.asarray(x, ("dense", "dense", "compressed", "dense"))
        ours = [partial(rf.nn.conv, X, w, format=format) for format in (None, "dense")]
        # PyTorch gets whichever of its two layouts is faster.
        image = torch.from_numpy(x).permute(0, 3, 1, 2)
        theirs = [partial(torch.conv2d, each, weights) for each in (image, image.contiguous())]
        wanted = theirs[0]().permute(0, 2, 3, 1).numpy()
        for call in ours:
            np.testing.assert_allclose(rf.asarray(call()).to_numpy(), wanted, atol=1e-3)
        sparse, dense = (best_time(call, repeats) for call in ours)
        peer = min(best_time(call, repeats) for call in theirs)
        speedups["sparse"].append(peer / sparse)
        speedups["dense"].append(peer / dense)
        times = " | ".join(f"{1e3 * seconds:.2f}" for seconds in (peer, sparse, dense))
        print(f"| {density:.2%} | {times} | {peer / min(sparse, dense):.2f} |")
    print()
    for result, ratios in speedups.items():
        print(f"Break-even density with a {result} result: {break_even(ratios)}")


def scale(repeats):
    rng, side = np.random.default_rng(0), 10**9
    blur = rf.kernel("O[i,j,k] = I[i+p, j+q, k+r] * F[p,q,r]")
    F, times = rng.random((3, 3, 3), np.float32), []
    print("\n| Points | Entries out | ms |\n|--:|--:|--:|")
    for count in (100_000, 1_000_000):
        values = rng.random(count, np.float32)
        I = rf.from_coords(rng.integers(side, size=(3, count)), values, (side,) * 3, "csf")
        times.append(best_time(partial(blur, I=I, F=F), repeats))
        print(f"| {count:,} | {blur(I=I, F=F).nnz:,} | {1e3 * times[-1]:.0f} |")
    print(f"\nTen times the points take {times[1] / times[0]:.1f} times as long.")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("which", choices=["density", "points"])
    parser.add_argument("--repeats", type=int, default=5)
    arguments = parser.parse_args()
    print(f"Threads: {default_threads()}")
    if arguments.which == "points":
        scale(arguments.repeats)
    else:
        sweep(256, 32, arguments.repeats)
        sweep(1024, 1, arguments.repeats)


if __name__ == "__main__":
    main()
