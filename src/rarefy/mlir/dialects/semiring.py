"""`unary`, `binary`, `reduce` and `select`, which say what happens where an entry is absent."""

from __future__ import annotations

from collections.abc import Sequence

from rarefy.compiler.algebra.syntax import Keep, Node, Sampled, apply
from rarefy.mlir import reductions
from rarefy.mlir.ir import Block, Meaning
from rarefy.mlir.reading import Dialect, Reading
from rarefy.mlir.regions import Body
from rarefy.mlir.source import require
from rarefy.mlir.terms import Term, absent, either, everywhere, zero
from rarefy.mlir.types import I1, Scalar, expect, scalar

DIALECT = Dialect()


def _branch(op: Reading, name: str, arguments: Sequence[Scalar]) -> Block | None:
    return None if op.is_empty(name) else op.block(name, arguments, [op.type()])


def _outcome(body: Body, block: Block | None, *operands: Term) -> Term | None:
    return None if block is None else body.run(block, map(_present, operands))[0]


def _present(term: Term) -> Term:
    """An operand as its region sees it: known to be there, so no longer a zero that may vanish."""
    return Term(term.node, term.type)


def _only(body: Body, condition: Node, value: Node, element: Scalar) -> Term:
    return Term(
        Keep(condition, everywhere(value, body.loops), zero(element).node), element, sparse=True
    )


def _branches(
    body: Body, result: Scalar, inside: Term | None, outside: Term | None, of: Term
) -> Term:
    """`inside` where `of` has an entry and `outside` elsewhere. None is absent."""
    if not of.sparse or of.constant is not None:
        return (outside if of.sparse else inside) or absent(result)
    if outside is None:
        return (
            Term(Sampled(of.node, inside.node), result, sparse=True) if inside else absent(result)
        )
    if inside is None:
        return _only(body, apply("logical_not", of.presence), outside.node, result)
    return Term(apply("where", of.presence, inside.node, outside.node), result)


@DIALECT.operation(
    "sparse_tensor.unary", "%x : type(x) to type(result) present = {inside} absent = {outside}"
)
def unary(op: Reading) -> Meaning:
    x, result = op.operand("x"), scalar(op.type())
    inside, outside = _branch(op, "inside", [scalar(x.type)]), _branch(op, "outside", [])

    def term(body: Body) -> list[Term]:
        present, pattern = _outcome(body, inside, body[x]), reductions.pattern_of(body[x])
        return [_branches(body, result, present, _outcome(body, outside), pattern)]

    return Meaning([result], term=term)


@DIALECT.operation(
    "sparse_tensor.binary",
    "%x , %y : type(x) , type(y) to type(result) overlap = {both} "
    "left = << ?x_as_is >> << {x_only} >> right = << ?y_as_is >> << {y_only} >>",
)
def binary(op: Reading) -> Meaning:
    result, values = scalar(op.type()), {name: op.operand(name) for name in "xy"}
    both = _branch(op, "both", [scalar(value.type) for value in values.values()])
    alone = {name: _branch(op, f"{name}_only", [scalar(v.type)]) for name, v in values.items()}
    for name, value in values.items():
        word = op.get(f"{name}_as_is")
        valid = word is None if op.has(f"{name}_only") else word == "identity"
        require(valid, "left and right are each a region or identity")
        if word:
            expect(value.type, result)

    def lone(body: Body, name: str) -> Term | None:
        operand, block = _present(body[values[name]]), alone[name]
        return operand if op.has(f"{name}_as_is") else _outcome(body, block, operand)

    def term(body: Body) -> list[Term]:
        x, y = (body[value] for value in values.values())
        overlap = _outcome(body, both, x, y)
        x, y = map(reductions.pattern_of, (x, y))
        return [_merged(body, result, x, y, overlap, lone(body, "x"), lone(body, "y"))]

    return Meaning([result], term=term)


def _merged(
    body: Body,
    result: Scalar,
    x: Term,
    y: Term,
    overlap: Term | None,
    left: Term | None,
    right: Term | None,
) -> Term:
    if not x.sparse or x.constant is not None:
        return _branches(body, result, *((right, None) if x.sparse else (overlap, left)), y)
    if not y.sparse or y.constant is not None:
        return _branches(body, result, *((left, None) if y.sparse else (overlap, right)), x)
    has_x, has_y = x.presence, y.presence
    cases = [
        (apply("logical_and", *conditions), value.node)
        for value, conditions in (
            (overlap, (has_x, has_y)),
            (left, (has_x, apply("logical_not", has_y))),
            (right, (apply("logical_not", has_x), has_y)),
        )
        if value
    ]
    if not cases:
        return absent(result)
    chosen = cases[-1][1]
    for condition, node in reversed(cases[:-1]):
        chosen = apply("where", condition, node, chosen)
    if overlap is None:
        return _only(body, either(*(condition for condition, _ in cases)), chosen, result)
    # With the overlap, the patterns alone decide, and no entry need be tested.
    sides = [has for has, value in ((has_x, left), (has_y, right)) if value]
    return Term(Sampled(either(*sides) if sides else cases[0][0], chosen), result, sparse=True)


@DIALECT.operation("sparse_tensor.select", "%x : type(x) {test}")
def select(op: Reading) -> Meaning:
    x, element = op.operand("x"), scalar(op.type("x"))
    test = op.block("test", [element], [I1])

    def term(body: Body) -> list[Term]:
        (wanted,) = body.run(test, [_present(body[x])])
        if body[x].sparse and body[x].constant is not None:
            return [absent(element)]
        entries = body[x].node if body[x].sparse else everywhere(body[x].node, body.loops)
        return [Term(Keep(wanted.node, entries, zero(element).node), element, sparse=True)]

    return Meaning([element], term=term)


@DIALECT.operation("sparse_tensor.reduce", "%x , %y , %identity : type(x) {step}")
def reduce(op: Reading) -> Meaning:
    element = scalar(op.type("x"))
    x, y, identity = (op.operand(name, element) for name in ("x", "y", "identity"))
    block = op.block("step", [element, element], [element])

    def term(body: Body) -> list[Term]:
        pair = [reductions.placeholder(name, zero(element)) for name in ("left", "right")]
        sample = reductions.combining_step(body.run(block, pair)[0], *pair)
        (step,) = body.run(block, [body[x], body[y]])
        parts = (body[x], body[y], body[identity], sample)
        return [Term(step.node, element, step.sparse, reductions.CUSTOM, parts)]

    return Meaning([element], term=term)
