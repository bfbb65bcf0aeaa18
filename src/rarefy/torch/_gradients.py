"""The gradient of a statement by one operand, as the terms of another statement."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial, reduce
from typing import NamedTuple, TypeAlias

from rarefy.compiler.algebra import syntax
from rarefy.compiler.algebra.affine import Affine
from rarefy.compiler.algebra.syntax import (
    Apply,
    Gather,
    IndexValue,
    Literal,
    Node,
    Reduction,
    Ref,
    Sampled,
    Scatter,
    Stored,
    Subscript,
    TopK,
    apply,
)
from rarefy.compiler.notation.stages import (
    Stage,
    factors,
    new_index,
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

    @property
    def indices(self) -> tuple[str, ...]:
        return syntax.free_indices(self.pattern)

    def only(self, value: Node) -> Node:
        """The same on the pattern, so that no part of a sum is computed off it."""
        return apply("multiply", Stored(self.pattern), value) if self.indices else value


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

    def gathered(self, scatter: Scatter) -> _Weight:
        return _Weight(
            tuple(index for index in self.indices if index not in scatter.targets),
            tuple(_gathered(factor, scatter) for factor in self.factors),
            tuple((_gathered(test, scatter), holds) for test, holds in self.conditions),
        )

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


_Read: TypeAlias = tuple[Ref | Gather, _Weight]


@dataclass(frozen=True, slots=True)
class Chain:
    """The chain rule for the statements of one program."""

    numbers: Numbers
    long: frozenset[Slot] = frozenset()  # the extents for which `solve` makes no window
    bounds: dict[str, Bound] = field(default_factory=dict)  # it adds those that its terms read
    # Has a part of a stage's gradient stored ahead of the rest, and gives the way to read it.
    store: Callable[[Stage, Stage, bool], Node] = lambda part, *_: syntax.ref("", *part.indices)

    def terms(self, stage: Stage, incoming: str, target: Target) -> list[Node]:
        """A term for each read of the target by `stage`, whose own gradient is `incoming`."""
        pattern, extents = target
        seed = self._conjugated(syntax.ref(incoming, *stage.indices))
        reads = _Descent(stage, {pattern.name}, self).from_top(seed)
        terms: list[Node] = []
        for read, weight in _merged(reads, apply(self.numbers.precision, Literal(1))):
            # Each term has its own indices, so that the sum of terms can be differentiated again.
            own = {i: new_index(i, stage.extents[i], extents) for i in weight.indices}
            renamed = {index: Affine.of(name) for index, name in own.items()}
            at, value = (
                substituted(n, renamed, stage.extents, extents) for n in (read, weight.value)
            )
            if isinstance(at, Ref):
                guarded = [own[index] for index in stage.indices if index in own]
                term = self._solved(at, value, tuple(own.values()), guarded, target)
            else:
                term = _scattered(syntax.children(at), value, tuple(own.values()), target)
            terms.append(self._conjugated(term))
        return terms

    def bound(self, slot: Slot, *subscripts: Subscript) -> Ref:
        """An extent, or with a subscript, a vector of that many trues."""
        name = f"{'window' if subscripts else 'extent'}.{slot}"
        self.bounds[name] = Bound(slot, bool(subscripts))
        return Ref(name, subscripts)

    def _solved(
        self, read: Ref, value: Node, indices: tuple[str, ...], guarded: list[str], target: Target
    ) -> Node:
        extents = target.extents
        found = solve(read, target.indices, indices, guarded, extents, self.long)
        value = substituted(value, found.values, extents, extents)
        for subscript, slot in found.bounded:
            if slot not in self.long:
                value = apply("multiply", self.bound(slot, subscript), value)
                continue
            at = IndexValue(subscript)
            for test in (
                apply("greater_equal", at, Literal(0)),
                apply("less", at, self.bound(slot)),
            ):
                value = apply("where", test, value, Literal(0))
        return Reduction("einsum", found.summed, target.only(value)) if found.summed else value

    def _conjugated(self, node: Node) -> Node:
        return apply("conjugate", node) if self.numbers.complex else node


def _scattered(
    places: tuple[Node, ...], value: Node, indices: tuple[str, ...], target: Target
) -> Node:
    """The reverse of a gather. A plain subscript needs no scatter, and just becomes the target."""
    extents, plain, rest = target.extents, dict[str, Subscript](), dict[str, Node]()
    for side, place in zip(target.indices, places, strict=True):
        index = place.subscript.bare if isinstance(place, IndexValue) else None
        if index and index not in plain and extents[index] == extents[side]:
            plain[index] = Affine.of(side)
        else:
            rest[side] = place
    value, *landings = (substituted(n, plain, extents, extents) for n in (value, *rest.values()))
    summed = tuple(index for index in indices if index not in plain)
    return Scatter("einsum", summed, tuple(rest), tuple(landings), target.only(value))


def _gathered(node: Node, scatter: Scatter) -> Node:
    """The node, read where the scatter's term lands."""
    places = dict(zip(scatter.targets, scatter.places, strict=True))

    def visit(part: Node) -> Node:
        if isinstance(part, Ref | Gather):
            return syntax.element(part.name, *map(visit, syntax.places(part)))
        if isinstance(part, IndexValue):
            return places.get(part.subscript.bare or "", part)
        return syntax.map_children(part, visit)

    return visit(node)


def _merged(reads: Iterable[_Read], one: Node) -> Iterator[_Read]:
    """Reads of one element, under the same sums and conditions, take one pass."""
    groups: dict[_Read, list[tuple[Node, ...]]] = {}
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


def varies(stage: Stage, operands: Collection[str], numbers: Numbers) -> bool:
    return next(_Descent(stage, operands, Chain(numbers)).from_top(Literal(1)), None) is not None


def needs_result(stage: Stage) -> bool:
    """True if some gradient reads the stage's result, as that of `exp` does."""
    descents = (_Descent(stage, stage.operands, Chain(Numbers(kind))) for kind in (False, True))
    weights = (weight for descent in descents for _, weight in descent.from_top(Literal(1)))
    return any(read.name == stage.name for w in weights for read in syntax.reads(w.value))


@dataclass(frozen=True, slots=True)
class _Descent:
    """The chain rule, from the top of an expression down to each read of the operands."""

    forward: Stage
    operands: Collection[str]
    chain: Chain

    def from_top(self, seed: Node) -> Iterator[_Read]:
        stage = self.forward
        result = syntax.ref(stage.name, *stage.indices)
        return self.reads(stage.body, result, _Weight(stage.indices, (seed,)))

    def reads(self, node: Node, value: Node, weight: _Weight) -> Iterator[_Read]:
        """`value` is the node itself, or the saved result where that is equal to it."""
        if all(read.name not in self.operands for read in syntax.reads(node)):
            return
        match node:
            case Ref() | Gather():
                yield node, weight
            case TopK(body=body):
                yield from self.reads(body, body, weight.given(Stored(value)))
            case Apply("where", (condition, chosen, otherwise)):
                for branch, holds in ((chosen, True), (otherwise, False)):
                    known = branch if value is node else value
                    yield from self.reads(branch, known, weight.given(condition, holds))
            case Sampled(pattern, body):
                yield from self.reads(body, body, weight.given(Stored(pattern)))
            case Apply():
                yield from self._call(node, value, weight)
            case Reduction() | Scatter() if node.function not in _rules.FLAT_REDUCTIONS:
                inner = replace(weight, indices=weight.indices + node.indices)
                for factor in self._factors(node, value):
                    inner = inner.times(factor)
                body = node.body
                if isinstance(node, Scatter):
                    inner, body = inner.gathered(node), _gathered(body, node)
                yield from self.reads(body, body, inner)

    def _factors(self, node: Reduction | Scatter, value: Node) -> list[Node]:
        """The derivative of a reduction by one of its terms."""
        over = partial(self._over, node)
        match node.function:
            case "max" | "min":
                if node is not self.forward.body:
                    value = over(node.function, node.body)
                wins = apply("equal", node.body, value)
                return [over("sum", wins, share=True), wins]  # gaps that tie count too
            case "mean" if isinstance(node, Scatter):
                return [over("sum", Literal(1), share=True)]
            case "mean":
                counts = (self.chain.bound(self.forward.extents[i]) for i in node.indices)
                return [apply("divide", Literal(1), count) for count in counts]
            case "prod":
                return [_rules.product_of_others(node.body, over)]
        return []

    def _over(
        self, node: Reduction | Scatter, function: str, body: Node, share: bool = False
    ) -> Node:
        """Another reduction over the same points, or with `share`, one over it."""
        total: Node = replace(node, function=function, body=body)
        if share:
            total = apply("divide", Literal(1), apply(self.chain.numbers.precision, total))
        forward, indices = self.forward, syntax.free_indices(total)
        if node is forward.body and node.function != "prod":
            indices = forward.indices
        elif isinstance(node, Reduction) and (len(indices) > 1 or node.function == "prod"):
            return total  # it may be under a mask, and far larger alone
        part = Stage("", indices, total, forward.extents)
        return self.chain.store(part, forward, function != "prod")

    def _call(self, node: Apply, value: Node, weight: _Weight) -> Iterator[_Read]:
        if self.chain.numbers.complex and (whole := _rules.conjugated(node, value, weight.product)):
            yield from self.reads(node.args[0], node.args[0], replace(weight, factors=(whole,)))
            return
        for arg, slope in zip(node.args, _rules.partials(node, value), strict=True):
            if slope is not None:
                yield from self.reads(arg, arg, weight.times(slope))
