"""CP-ALS on a tensor of order 4, and the overlap of two sparse tensor trains of six sites."""

from functools import reduce

import numpy as np
import scipy.sparse as sp

from . import data

OVERLAP = "ai,ibj,jck,kdl,lem,mf,aI,IbJ,JcK,KdL,LeM,Mf->"


def setup():
    rng = np.random.default_rng(0)
    events = data.events()
    coords, values = np.array(events.coords, np.int64), events.data
    shapes = [(4, 96), *[(96, 4, 96)] * 4, (96, 4)] * 2
    return (
        coords,
        values,
        tuple(coords.max(1) + 1),
        [rng.random(s) * (rng.random(s) < 0.1) for s in shapes],
    )


def others(items, mode):
    return [item for n, item in enumerate(items) if n != mode]


def cp_als(shape, mttkrp, rank=16):
    factors = [np.random.default_rng(0).random((side, rank)) for side in shape]
    for mode in list(range(len(shape))) * 10:
        gram = np.prod([u.T @ u for u in others(factors, mode)], 0)
        factors[mode] = mttkrp(others(factors, mode), mode) @ np.linalg.pinv(gram)
        weights = np.linalg.norm(factors[mode], axis=0)
        factors[mode] /= weights
    return weights


def peer(coords, values, shape, cores):
    import opt_einsum

    def mttkrp(factors, mode):
        return gathers[mode] @ reduce(
            np.multiply, (u.take(c, 0) for u, c in zip(factors, others(coords, mode), strict=True))
        )

    gathers = [sp.csr_array((values, (c, np.arange(len(c))))) for c in coords]
    return {"weights": cp_als(shape, mttkrp), "overlap": opt_einsum.contract(OVERLAP, *cores)}


def rarefy(coords, values, shape, cores):
    import rarefy as rf

    def mttkrp(factors, mode):
        rest = ",".join(index + "r" for index in others("ijkl", mode))
        return rf.einsum(f"ijkl,{rest}->{'ijkl'[mode]}r", T, *factors, format="dense")

    T = rf.from_coords(coords, values, shape, "csf")
    return {
        "weights": cp_als(shape, mttkrp),
        "overlap": rf.einsum(OVERLAP, *(rf.asarray(c, "csf") for c in cores)),
    }
