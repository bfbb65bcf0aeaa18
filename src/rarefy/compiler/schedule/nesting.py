"""Grows a tree from a loop order: puts each fold in its place, and gives each loop its levels.

A rule says what it wants of some loops, and has the tree grown again. A wish that a loop's
levels do not allow, such as lanes for a merge, is dropped.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import lru_cache

from rarefy.compiler.algebra.expr import Access, Expr, Fold, Index, walk
from rarefy.compiler.algebra.support import (
    EVERYWHERE,
    Formula,
    all_of,
    any_of,
    interpret,
    leaves,
    required,
    support,
)
from rarefy.compiler.rewrite.blocks import Limit
from rarefy.compiler.schedule import tree
from rarefy.compiler.schedule.loop_costs import depth_at
from rarefy.compiler.schedule.tree import Branch, Find, Loop, Nest, Parallel, Run, Serial
from rarefy.compiler.target import Target
from rarefy.formats.kinds import INDEXED


def grown(
    nest: Nest,
    target: Target,
    *wishes: Loop | Branch,
    order: Iterable[Index] | None = None,
    limits: tuple[Limit, ...] = (),
) -> Nest:
    """Loops that no wish names keep what they had. A `Parallel` wish splits the first loop."""
    return _grown(nest, target, wishes, nest.order if order is None else tuple(order), limits)


@lru_cache(maxsize=1024)  # rules propose the same trees for each size of the operands
def _grown(
    nest: Nest,
    target: Target,
    wishes: tuple[Loop | Branch, ...],
    order: tuple[Index, ...],
    limits: tuple[Limit, ...],
) -> Nest:
    loops = [wish for wish in wishes if isinstance(wish, Loop)]
    branches = [*nest.all_branches(), *(wish for wish in wishes if isinstance(wish, Branch))]
    chunks = next((loop for loop in (*loops, *nest.loops) if isinstance(loop.run, Parallel)), None)
    grower = _Grower(
        target,
        {loop.index: loop for loop in (*nest.all_loops(), *loops) if loop is not chunks},
        {branch.fold: branch for branch in branches},
        limits or nest.limits,
        chunks.index if chunks else None,
    )
    outer = frozenset(nest.outer)
    first = grower.branches(nest.body, outer, None, None)
    inner = grower.loops(nest.body, order, outer, None)
    if chunks is None:
        return replace(nest, branches=first, loops=inner)
    return replace(nest, branches=(), loops=(replace(chunks, branches=first), *inner))


@dataclass(frozen=True)
class _Bound:
    """The expressions whose indices are all bound, and which have therefore been computed."""

    indices: frozenset[Index]

    def __contains__(self, node: object) -> bool:
        return isinstance(node, Expr) and node.free <= self.indices


@dataclass(frozen=True)
class _Grower:
    target: Target
    wished_loops: dict[Index, Loop]
    wished_branches: dict[Fold, Branch]
    limits: tuple[Limit, ...]
    split: Index | None

    def branches(
        self, expr: Expr, bound: frozenset[Index], newest: Index | None, vector: Index | None
    ) -> tuple[Branch, ...]:
        return tuple(
            replace(
                self.wished_branches.get(fold) or Branch(fold, ()),
                loops=self.loops(fold.body, fold.indices, bound, vector),
            )
            for fold in walk(expr)
            if isinstance(fold, Fold) and fold.free <= bound and (not newest or newest in fold.free)
        )

    def loops(
        self, expr: Expr, order: tuple[Index, ...], bound: frozenset[Index], vector: Index | None
    ) -> tuple[Loop, ...]:
        loops = []
        for depth, index in enumerate(order, 1):
            folds = (n for n in walk(expr, _Bound(bound).__contains__) if isinstance(n, Fold))
            innermost = depth == len(order) and not any(index in fold.free for fold in folds)
            wish = self.wished_loops.get(index) or Loop(index)
            if vector and wish.lanes > 1:
                wish = replace(wish, run=Serial(), packs=())
            loop = self._loop(wish, expr, bound, vector, innermost)
            bound, vector = bound | {index}, index if loop.lanes > 1 else vector
            loops.append(replace(loop, branches=self.branches(expr, bound, index, vector)))
        return tuple(loops)

    def _loop(
        self, wish: Loop, expr: Expr, bound: frozenset[Index], vector: Index | None, innermost: bool
    ) -> Loop:
        index, known = wish.index, _Bound(bound)
        limits = tuple(
            limit
            for limit in self.limits
            if index in (own := limit.subscript.indices) and bound | {index} >= set(own)
        )
        formula, sparse, checked = support(expr, known), [], []
        needed = required(formula)
        for access in walk(expr, known.__contains__):
            if isinstance(access, Access) and index in access.free:
                axis = access.axes[depth := depth_at(access, bound)]
                if index not in access.loops[depth] or axis.searched:
                    continue
                if not axis.level.kind.full:
                    sparse.append(access)
                elif axis.checked and wish.lanes == 1 and vector not in access.free:
                    checked.append(access)

        def settled(leaf: Expr) -> Formula:
            """The loop runs only if all that it needs is there. A fold yet to run may be."""
            if leaf in sparse or (leaf in checked and leaf not in needed):
                return leaf
            if isinstance(leaf, Access):
                doubtful = any(axis.partial for axis in leaf.axes[: depth_at(leaf, bound)])
            else:
                doubtful = leaf in known
            return leaf if doubtful and leaf not in needed else EVERYWHERE

        formula = interpret(formula, settled, all_of, any_of)
        ranges = tuple(access for access in checked if access in needed)
        padded = tuple(a for a in checked if a not in needed and a in leaves(formula))
        levels = _Levels(index, bound, not (limits or ranges or index == self.split))
        find = self._find(wish.find, levels, tuple(sparse), padded, formula, innermost)
        if not levels.allow(find, wish.run):
            return self._loop(replace(wish, run=Serial()), expr, bound, vector, innermost)
        return replace(wish, find=find, limits=limits, ranges=ranges)

    def _find(
        self,
        wish: Find,
        levels: _Levels,
        sparse: tuple[Access, ...],
        padded: tuple[Access, ...],
        formula: Formula,
        innermost: bool,
    ) -> Find:
        """The simplest form that the levels allow.

        A body is generated once for each branch of a form. Only an innermost loop has more than
        a vector's two, so code grows with the number of operands and not with their subsets.
        """
        needed, named = required(formula).issuperset(sparse), leaves(formula)
        if not sparse and not padded:
            return tree.Count()
        if len(sparse) == 1 and not padded and needed and levels.walkable(sparse[0]):
            return wish if type(wish) is tree.Walk and wish.levels == sparse else tree.Walk(sparse)
        if innermost and not padded and all(map(levels.plain, sparse)):
            if isinstance(wish, tree.Table) and needed and set(wish.levels) == set(sparse):
                return wish
            if all(map(levels.covered, sparse)):
                if len(sparse) == 2 and needed:
                    return tree.Intersect(sparse, self.target.lopsided)
                if set(named) == set(sparse) and formula != any_of(named):
                    return tree.Lockstep(sparse, self.target.lopsided)
                if set(named) == set(sparse) and len(sparse) == 2:
                    return tree.Union(sparse)
        return tree.Merge(sparse, padded)


@dataclass(frozen=True)
class _Levels:
    """Questions about the next level of each access, as one loop meets it."""

    index: Index
    bound: frozenset[Index]
    whole: bool  # the loop runs over all of its index's extent

    def walkable(self, access: Access) -> bool:
        depth = depth_at(access, self.bound)
        return (
            access.axes[depth].subscript.coefficient(self.index) > 0
            and (access.raw or not access.repeats(depth))
            and access.loops[depth] <= self.bound | {self.index}
        )

    def plain(self, access: Access) -> bool:
        subscript = access.axes[depth_at(access, self.bound)].subscript
        return self.walkable(access) and subscript.bare == self.index

    def covered(self, access: Access) -> bool:
        """True if every coordinate of the level is a value that the loop takes."""
        size = access.axes[depth_at(access, self.bound)].size
        return self.whole and self.plain(access) and size == self.index.size

    def allow(self, find: Find, run: Run) -> bool:
        if run == Serial() or isinstance(find, tree.Count):
            return True
        if not isinstance(find, tree.Walk | tree.Table):
            return False
        walked = find.levels[0]  # an index array has one coordinate to give, and so needs no lanes
        return (
            self.covered(walked) and walked.axes[depth_at(walked, self.bound)].level.kind != INDEXED
        )
