"""Scatters each entry under a window to all the results that it reaches, in one visit.

For `O[j] += I[j + q] * F[q]`, loops over `q` and then `j` walk `I` once for each tap. With `c`
for `j + q`, loops over `c` and then `q` walk it once, and add into `O[c - q]`.
"""

from __future__ import annotations

from rarefy.compiler.algebra.affine import Affine
from rarefy.compiler.algebra.expr import Access, Index, accesses, substitute
from rarefy.compiler.schedule.blocks import as_access
from rarefy.compiler.schedule.steps import Assemble, Limit, Nest, Store

_MOST_TAPS = 8


def with_taps_inside(nest: Nest) -> Nest:
    sparse = [access for access in accesses(nest.body) if access.sparse_depth]
    on_pattern = isinstance(nest.sink, Store) and nest.sink.pattern is not None
    if nest.combine is None or nest.limits or on_pattern:
        return nest
    for access in sparse:
        for depth in reversed(range(access.sparse_depth)):
            if (changed := _changed(nest, access, depth, sparse)) is not None:
                return changed
    return nest


def _changed(nest: Nest, access: Access, depth: int, sparse: list[Access]) -> Nest | None:
    axis, order = access.axes[depth], nest.order
    if (
        axis.level.kind.full
        or len(axis.subscript.terms) != 2
        or not access.loops[depth] <= set(order)
    ):
        return None
    if len(access.loops[depth]) != 2:  # one of the two is an offset
        return None
    tap, site = sorted(access.loops[depth], key=order.index)
    uses = sum(not s.isdisjoint((tap, site)) for a in sparse for s in a.loops[: a.sparse_depth])
    appended = nest.target.loops[: nest.sink.prefix] if isinstance(nest.sink, Assemble) else ()
    if (
        uses > 1
        or (tap.extent.constant or _MOST_TAPS + 1) > _MOST_TAPS
        or axis.subscript.coefficient(site) != 1
        or site not in nest.target.free
        or tap in nest.target.free
        or any(site in loops for loops in appended)
        or not {tap, site}.isdisjoint([order[0], *dict(nest.lanes)])
    ):
        return None
    stored = Index(site.name + "c", site.label, axis.size)
    solved = Affine.of(stored) + Affine.of(site) + axis.subscript * -1
    loops = (
        new for old in order if old != tap for new in ((stored, tap) if old == site else (old,))
    )
    return nest._replace(
        target=as_access(substitute(nest.target, {site: solved})),
        body=substitute(nest.body, {site: solved}),
        order=tuple(loops),
        fences=(Limit(solved, site.extent),),
    )
