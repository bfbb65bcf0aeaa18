"""The gradient of a statement by one operand, as another statement."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import reduce

from rarefy.compiler.algebra import syntax
from rarefy.compiler.algebra.syntax import (
    Apply,
    Literal,
    Node,
    Reduction,
    Ref,
    Sampled,
    Stored,
    apply,
)
from rarefy.compiler.notation.stages import (
    Shape,
    Stage,
    factors,
    new_index,
    refs,
    substituted,
    unused,
)
from rarefy.torch import _rules
from rarefy.torch._scatter import solve


@dataclass(frozen=True, slots=True)
class Gradient:
    """Besides the forward stage's operands, it may read these."""

    stage: Stage
    incoming: str  # the gradient of the forward result, which it may read under its own name
    windows: dict[str, int]  # vectors of true, with their lengths
    earlier: tuple[Stage, ...]  # to be run first. They find winners, and so have no gradient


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


def gradient(
    forward: Stage, operand: str, shape: Shape, sparse: bool, has_complex: bool
) -> Gradient | None:
    """None if the result does not vary with the operand. A sparse one gets its own pattern."""
    incoming = unused(f"{forward.name}.grad", (forward.name, *forward.operands))
    seed: Node = syntax.ref(incoming, *forward.indices)
    start = _Weight(forward.indices, (apply("conjugate", seed) if has_complex else seed,))
    result = syntax.ref(forward.name, *forward.indices)
    extents = dict(forward.extents)
    targets = tuple(new_index(f"d{dim}", side, extents) for dim, side in enumerate(shape))
    pattern = syntax.ref(operand, *targets)
    terms: list[Node] = []
    windows: dict[str, int] = {}
    descent = _Descent(forward, operand, has_complex)
    for ref, weight in descent.reads(forward.body, result, start):
        found = solve(ref, targets, weight.indices, forward.indices, extents)
        value = substituted(weight.value, found.values, extents, extents)
        for name, subscript, length in found.windows:
            windows[name] = length
            value = apply("multiply", syntax.ref(name, subscript), value)
        for bound in found.bounds:
            value = apply("where", bound, value, Literal(0))
        if sparse and found.summed:  # so that no part of the sum is computed off the pattern
            value = apply("multiply", Stored(pattern), value)
        # Each term has its own indices, so that the sum of terms can be differentiated again.
        term = Reduction("einsum", found.summed, value) if found.summed else value
        terms.append(substituted(term, {}, extents, extents))
    if not terms:
        return None
    total = reduce(lambda a, b: apply("add", a, b), terms)
    total = apply("conjugate", total) if has_complex else total
    body = Sampled(pattern, total) if sparse else total
    name = unused(f"{operand}.grad", (incoming, forward.name, *forward.operands))
    return Gradient(Stage(name, targets, body, extents), incoming, windows, tuple(descent.earlier))


def needs_result(forward: Stage) -> bool:
    """True if some gradient reads the forward result, as that of `exp` does."""
    result = syntax.ref(forward.name, *forward.indices)
    start = _Weight(forward.indices, (Literal(1),))
    return any(
        result in refs(weight.value)
        for operand in forward.operands
        for has_complex in (False, True)
        for _, weight in _Descent(forward, operand, has_complex).reads(forward.body, result, start)
    )


def with_exact_extremes(stages: tuple[Stage, ...], operands: Iterable[str]) -> tuple[Stage, ...]:
    """Store the reductions that a `max` or `min` compares.

    Its gradient looks for the winner by equality, and a sum that is computed again by other
    loops may round differently. It also reads its body several times, so the gradient of nested
    extremes would be too large to plan.
    """
    names = {*operands, *(stage.name for stage in stages)}
    done: list[Stage] = []
    pending = list(stages)
    while pending:
        stage = pending.pop()
        if part := next(_compared_reductions(stage.body), None):
            names.add(name := unused(stage.name, names))
            pending += stage.split(part, name)
        else:
            done.insert(0, stage)
    return tuple(done)


def _compared_reductions(node: Node) -> Iterator[Node]:
    """Each comes with the rest of the body that holds it, unless it is smaller alone."""
    for extreme in _reductions(node, ("max", "min")):
        body = extreme.body
        if _reductions(body, ("sum", "einsum", "prod")):
            yield body
        for inner in _reductions(body, ("max", "min")):
            if free := set(syntax.free_indices(inner)):
                yield inner if free < set(syntax.free_indices(body)) else body


def _reductions(node: Node, functions: tuple[str, ...]) -> list[Reduction]:
    return [n for n in syntax.walk(node) if isinstance(n, Reduction) and n.function in functions]


@dataclass(frozen=True, slots=True)
class _Descent:
    """The chain rule, from the top of an expression down to each read of the operand."""

    forward: Stage
    operand: str
    has_complex: bool
    earlier: list[Stage] = field(default_factory=list)

    def reads(self, node: Node, value: Node, weight: _Weight) -> Iterator[tuple[Ref, _Weight]]:
        """`value` is the node itself, or the saved result where that is equal to it."""
        if all(ref.name != self.operand for ref in refs(node)):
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
            value = self._stored(node, indices)
        else:  # it may be under a mask, and far larger alone
            return value, _rules.share_of_extreme(node, value)
        return value, self._stored(_rules.share_of_extreme(node, value), indices)

    def _stored(self, body: Node, indices: tuple[str, ...]) -> Ref:
        forward = self.forward
        taken = (forward.name, *forward.operands, *(stage.name for stage in self.earlier))
        name = unused(f"{forward.name}.winners", taken)
        self.earlier.append(Stage(name, indices, body, forward.extents))
        return syntax.ref(name, *indices)

    def _call(self, node: Apply, value: Node, weight: _Weight) -> Iterator[tuple[Ref, _Weight]]:
        if self.has_complex and (whole := _rules.conjugated(node, value, weight.product)):
            yield from self.reads(node.args[0], node.args[0], replace(weight, factors=(whole,)))
            return
        for arg, partial in zip(node.args, _rules.partials(node, value), strict=True):
            if partial is not None:
                yield from self.reads(arg, arg, weight.times(partial))
