"""The gradient of a statement by one operand, as the terms of another statement."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import reduce
from typing import NamedTuple

from rarefy.compiler.algebra import syntax
from rarefy.compiler.algebra.affine import Affine
from rarefy.compiler.algebra.syntax import (
    Apply,
    IndexValue,
    Literal,
    Node,
    Reduction,
    Ref,
    Sampled,
    Stored,
    Subscript,
    apply,
)
from rarefy.compiler.notation.stages import (
    Stage,
    factors,
    new_index,
    refs,
    substituted,
)
from rarefy.torch import _rules
from rarefy.torch._programs import Bound, Slot
from rarefy.torch._scatter import solve


class Numbers(NamedTuple):
    """All that a gradient's statements depend on, of the operands' types."""

    complex: bool
    precision: str = "float64"  # that is enough for every gradient


class Target(NamedTuple):
    """The statement that a gradient's terms go into."""

    pattern: Ref  # the tensor whose gradient it is, at the statement's indices
    extents: dict[str, Slot]


@dataclass(frozen=True, slots=True)
class _Weight:
    """What a subexpression is multiplied by in the loss, at each point of `indices`."""

    indices: tuple[str, ...]
    factors: tuple[Node, ...]
    # These select and do not multiply, so that a nan in a branch not taken stays there.
    conditions: tuple[tuple[Node, bool], ...] = ()

    def times(self, factor: Node) -> _Weight:
        more = (part for part in factors(factor) if part != Literal(1))
        return replace(self, factors=(*self.factors, *more))

    def given(self, condition: Node, holds: bool = True) -> _Weight:
        return replace(self, conditions=(*self.conditions, (condition, holds)))

    @property
    def product(self) -> Node:
        return reduce(lambda a, b: apply("multiply", a, b), self.factors)

    @property
    def value(self) -> Node:
        value = self.product
        for condition, holds in reversed(self.conditions):
            branches = (value, Literal(0)) if holds else (Literal(0), value)
            value = apply("where", condition, *branches)
        return value


@dataclass(frozen=True, slots=True)
class Chain:
    """The chain rule for the statements of one program."""

    numbers: Numbers
    long: frozenset[Slot]  # the extents for which `solve` makes no window
    bounds: dict[str, Bound]  # to which it adds those that its terms read
    # Has an expression of a stage stored ahead of the gradient, and gives the way to read it.
    select: Callable[[Node, tuple[str, ...], Stage], Node]

    def varies(self, stage: Stage, operands: Collection[str]) -> bool:
        return next(_reads(stage, operands, self.numbers), None) is not None

    def terms(self, stage: Stage, incoming: str, target: Target) -> list[Node]:
        """A term for each read of the target by `stage`, whose own gradient is `incoming`."""
        pattern, extents = target
        targets = syntax.free_indices(pattern)
        seed = self._conjugated(syntax.ref(incoming, *stage.indices))
        descent = _Descent(stage, {pattern.name}, self.numbers, self.select)
        terms: list[Node] = []
        one = apply(self.numbers.precision, Literal(1))
        for ref, weight in _merged(descent.from_top(seed), one):
            # Each term has its own indices, so that the sum of terms can be differentiated again.
            own = {i: new_index(i, stage.extents[i], extents) for i in weight.indices}
            renamed = {index: Affine.of(name) for index, name in own.items()}
            read = substituted(ref, renamed, stage.extents, extents)
            assert isinstance(read, Ref)
            guarded = [own[index] for index in stage.indices]
            found = solve(read, targets, tuple(own.values()), guarded, extents, self.long)
            value = substituted(weight.value, renamed, stage.extents, extents)
            value = substituted(value, found.values, extents, extents)
            for subscript, slot in found.bounded:
                value = self._within(value, subscript, slot)
            if found.summed:
                # With this factor, no part of the sum is computed off the pattern.
                value = apply("multiply", Stored(pattern), value) if targets else value
                value = Reduction("einsum", found.summed, value)
            terms.append(self._conjugated(value))
        return terms

    def _conjugated(self, node: Node) -> Node:
        return apply("conjugate", node) if self.numbers.complex else node

    def _within(self, value: Node, subscript: Subscript, slot: Slot) -> Node:
        bound = Bound(slot, vector=slot not in self.long)
        self.bounds[name := f"{'window' if bound.vector else 'extent'}.{slot}"] = bound
        if bound.vector:
            return apply("multiply", syntax.ref(name, subscript), value)
        at = IndexValue(subscript)
        for test in (apply("greater_equal", at, Literal(0)), apply("less", at, syntax.ref(name))):
            value = apply("where", test, value, Literal(0))
        return value


def _merged(reads: Iterable[tuple[Ref, _Weight]], one: Node) -> Iterator[tuple[Ref, _Weight]]:
    """Reads of one element, under the same sums and conditions, take one pass."""
    groups: dict[tuple[Ref, _Weight], list[tuple[Node, ...]]] = {}
    for ref, weight in reads:
        groups.setdefault((ref, replace(weight, factors=())), []).append(weight.factors)
    for (ref, weight), (first, *others) in groups.items():
        shared = 0
        while shared < len(first) and all(f[: shared + 1] == first[: shared + 1] for f in others):
            shared += 1
        rests = [_Weight((), f[shared:] or (Literal(1),)).product for f in (first, *others)]
        # The sum of two booleans would be their `or`, and that of small integers could wrap.
        total = reduce(lambda a, b: apply("add", a, b), (apply("multiply", r, one) for r in rests))
        yield ref, replace(weight, factors=(*first[:shared], total) if others else first)


def needs_result(stage: Stage) -> bool:
    """True if some gradient reads the stage's result, as that of `exp` does."""
    result = syntax.ref(stage.name, *stage.indices)
    return any(
        result in refs(weight.value)
        for has_complex in (False, True)
        for _, weight in _reads(stage, stage.operands, Numbers(has_complex))
    )


def _reads(
    stage: Stage, operands: Collection[str], numbers: Numbers
) -> Iterator[tuple[Ref, _Weight]]:
    return _Descent(stage, operands, numbers, lambda body, *_: body).from_top(Literal(1))


@dataclass(frozen=True, slots=True)
class _Descent:
    """The chain rule, from the top of an expression down to each read of the operands."""

    forward: Stage
    operands: Collection[str]
    numbers: Numbers
    select: Callable[[Node, tuple[str, ...], Stage], Node]

    def from_top(self, seed: Node) -> Iterator[tuple[Ref, _Weight]]:
        stage = self.forward
        result = syntax.ref(stage.name, *stage.indices)
        return self.reads(stage.body, result, _Weight(stage.indices, (seed,)))

    def reads(self, node: Node, value: Node, weight: _Weight) -> Iterator[tuple[Ref, _Weight]]:
        """`value` is the node itself, or the saved result where that is equal to it."""
        if all(ref.name not in self.operands for ref in refs(node)):
            return
        match node:
            case Ref():
                yield node, weight
            case Apply("where", (condition, chosen, otherwise)):
                for branch, holds in ((chosen, True), (otherwise, False)):
                    known = branch if value is node else value
                    yield from self.reads(branch, known, weight.given(condition, holds))
            case Sampled(pattern, body):
                yield from self.reads(body, body, weight.given(Stored(pattern)))
            case Apply():
                yield from self._call(node, value, weight)
            case Reduction(function, indices, body) if function not in ("any", "all"):
                inner = replace(weight, indices=weight.indices + indices)
                if function in ("max", "min"):
                    extreme, share = self._winners(node, value)
                    inner = inner.times(share).times(apply("equal", body, extreme))
                elif function == "prod":
                    inner = inner.times(_rules.product_of_others(node))
                yield from self.reads(body, body, inner)

    def _winners(self, node: Reduction, value: Node) -> tuple[Node, Node]:
        """An extreme's value and each winner's share. Unless stored, they take long to plan."""
        if node is self.forward.body:
            indices = self.forward.indices
        elif len(indices := syntax.free_indices(node)) <= 1:
            value = self.select(node, indices, self.forward)
        else:  # it may be under a mask, and far larger alone
            return value, self._share(node, value)
        return value, self.select(self._share(node, value), indices, self.forward)

    def _share(self, node: Reduction, value: Node) -> Node:
        """One over the number of points that tie, gaps included."""
        ties = Reduction("sum", node.indices, apply("equal", node.body, value))
        return apply("divide", Literal(1), apply(self.numbers.precision, ties))

    def _call(self, node: Apply, value: Node, weight: _Weight) -> Iterator[tuple[Ref, _Weight]]:
        if self.numbers.complex and (whole := _rules.conjugated(node, value, weight.product)):
            yield from self.reads(node.args[0], node.args[0], replace(weight, factors=(whole,)))
            return
        for arg, partial in zip(node.args, _rules.partials(node, value), strict=True):
            if partial is not None:
                yield from self.reads(arg, arg, weight.times(partial))
