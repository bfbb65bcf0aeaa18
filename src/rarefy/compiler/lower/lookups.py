"""An intersection in which one segment meets many others, and so is spread into a table."""

from __future__ import annotations

from rarefy.compiler.algebra.expr import Access, Beside, walk
from rarefy.compiler.lower.loop import Body, LoopWriter
from rarefy.compiler.lower.merges import lopsided, merged
from rarefy.compiler.lower.scope import Progress, Scope
from rarefy.compiler.lower.walks import walked
from rarefy.compiler.schedule.tree import Place, Table
from rarefy.formats.kinds import Span
from rarefy.loops.types import I32, U32, Type
from rarefy.loops.values import Value, bitcast, cast, index, least, select


class _Table:
    """Indexed by coordinate, with 0 where the segment has no entry.

    It holds a position plus 1. For floats in a last level it holds the value itself, which
    saves a load: a value's bits are flipped, and the one nan that would become 0 is nudged.
    """

    def __init__(self, loop: LoopWriter, access: Access) -> None:
        phase, self.loop, self.access = loop.phase, loop, access
        depth = loop.scope.place(access).depth
        addressed = isinstance(sink := phase.nest.sink, Place) and sink.pattern == access
        addressed |= any(
            isinstance(n, Beside) and n.leader == access for n in walk(phase.nest.body)
        )
        self.of_values = (
            depth + 1 == len(access.axes) and access.dtype.char in "fd" and not addressed
        )
        type_ = Type("uint", 8 * access.dtype.itemsize) if self.of_values else I32
        self.words = phase.scratch("table", type_, phase.size(access.axes[depth].size))
        with phase.prologue:
            self.start, self.stop = (phase.code.variable("spread", 0) for _ in range(2))
            self.searched = phase.code.variable("searched", 0)  # work that a table would have saved

    def spread(self, span: Span) -> None:
        code, coordinates = self.loop.code, self.loop.coordinates(self.access)
        with code.loop("p", self.start, self.stop) as at:
            code.store(self.words, coordinates[at], 0)
        with code.loop("p", *span) as at:
            word = at + 1
            if self.of_values:
                flipped = ~bitcast(self.loop.phase.values(self.access)[at], self.words.type.element)
                word = select(flipped.eq(0), 1, flipped)
            code.store(self.words, coordinates[at], word)
        code.set(self.searched, 0)
        code.set(self.start, span.start)
        code.set(self.stop, span.stop)

    def find(self, coordinate: Value) -> dict[Access, Progress]:
        word = self.loop.code.let("word", self.words[coordinate])
        found = self.loop.code.let("found", word.ne(0))
        if not self.of_values:
            return self.loop.at(self.access, index(cast(word, U32)) - 1, found)
        entry = bitcast(~word, Type("float", word.type.bits))
        return {self.access: Progress(len(self.access.axes), present=found, entry=entry)}


def looked_up(loop: LoopWriter, find: Table, body: Body) -> None:
    other, tabled = find.levels
    code, table = loop.code, _Table(loop, tabled)
    ours, theirs = loop.span(other), loop.span(tabled)
    length, spread = ours.stop - ours.start, code.let("length", theirs.stop - theirs.start)
    # Where one side is far shorter, galloping through the other is cheaper than either pass.
    ready = table.stop.eq(theirs.stop)
    by_table, by_search = code.branches(
        ~lopsided(find, length, spread)
        & (ready | (spread <= table.searched + length * 2 * find.lopsided))
        & (spread > 0)
    )

    def with_entry(scope: Scope) -> None:
        body(scope._replace(places=scope.places | table.find(scope.coords[loop.i])))

    with by_table:
        with code.when(~ready):
            table.spread(theirs)
        walked(loop, other, ours, with_entry)
    with by_search:
        code.set(table.searched, table.searched + least(length, spread) * (find.lopsided // 4))
        merged(loop, body)
