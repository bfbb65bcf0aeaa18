"""Whether a tensor may be changed in place.

`tensor.insert` gives a new tensor, and the old one must keep its value. Compiled code changes
the old one, which is right if nothing reads it afterwards, in this round or a later one.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from rarefy.mlir.native.items import Buffer, Item, NotCompilableError, Sparse


class Ownership:
    def __init__(self) -> None:
        self._owned: set[Item] = set()  # made in the current round of the current loop
        self.spent: set[Item] = set()

    def own(self, item: Item) -> Item:
        self._owned.add(item)
        return item

    def owns(self, item: Item) -> bool:
        return item in self._owned

    def check(self, item: Item) -> None:
        if isinstance(item, Buffer | Sparse) and item in self.spent:
            raise NotCompilableError

    def spend(self, item: Item) -> None:
        if item not in self._owned:
            raise NotCompilableError
        self.spent.add(item)

    @contextmanager
    def apart(self) -> Iterator[None]:
        """A loop's body, which owns nothing from outside: the next round would need it again."""
        outer, self._owned = self._owned, set()
        yield
        self._owned = outer

    def alternatives(self, count: int) -> Iterable[int]:
        """Branches, of which each may spend the same tensor."""
        before, after = self.spent, set(self.spent)
        for number in range(count):
            self.spent = set(before)
            yield number
            after |= self.spent
        self.spent = after
