"""How a `Tensor` holds its buffers: alone, or shared with views and other libraries' arrays."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Self

from rarefy.core.sharing import Shared
from rarefy.formats.storage import Storage, with_widths
from rarefy.runtime.operand import Operand, Seal


class _OperandOf:
    """Cached while a tensor shares nothing. This is the hot path of a call with a wrapped array."""

    def __get__(self, holder: Holder, owner: type | None = None) -> Operand:
        if holder is None:
            return self
        shared, latest = holder._shared, holder._latest
        if shared is None:
            operand = holder.__dict__["_operand"] = Operand(holder._own, False, holder._seal)
            return operand
        if latest and latest[0] is shared.trusted:
            for before, now in shared.ends:
                if not before.startswith(now):
                    break
            else:
                return latest[1]
        return holder._over(shared.private())


class Holder:
    _own: Storage  # its format, shape and fill value; if shared, its buffers may be out of date
    _shared: Shared | None = None
    _exclusive = False  # it was made with a pattern that no other tensor has
    _seal: Seal | None = None  # of values that only rarefy has had; views share it
    _latest: tuple[Storage, Operand] | None = None  # the shared buffers, and its view of them
    _operand = _OperandOf()

    @classmethod
    def _wrap(cls, storage: Storage, shared: Shared | None = None) -> Self:
        holder = cls.__new__(cls)
        holder._own = storage
        if shared is not None:
            holder._shared = shared
        return holder

    @classmethod
    def _result(cls, storage: Storage, sealed: bool = True) -> Self:
        """For buffers that were just made. Unless `borrowed`, they are exported with no copy.

        It is not `sealed` if its values are an array that the user gave.
        """
        holder = cls.__new__(cls)
        holder._own, holder._exclusive = storage, not storage.borrowed
        holder._seal = Seal() if sealed else None
        return holder

    def _become(self, storage: Storage) -> None:
        """Take other buffers. Views keep the old ones."""
        self.__dict__ = {"_own": storage}

    def _view(self, **changes: Any) -> Self:
        """The same buffers under another format, shape or fill value."""
        view = self._wrap(self._own._replace(**changes), self._share())
        view._seal = self._seal
        return view

    def _unseal(self) -> None:
        if self._seal:
            self._seal.whole = False

    @property
    def _current(self) -> Storage:
        """For a description. No kernel and no other tensor may be given its index buffers."""
        return self._own if self._shared is None else self._over(self._shared.current()).storage

    @property
    def _unchecked(self) -> Storage:
        """For a reader that checks the buffers itself. It reads only attributes, for tracers."""
        if self._shared is None:
            return self._own
        buffers = self._shared._lent or self._shared.storage
        own = self._own
        return Storage(own.format, own.shape, buffers.levels, buffers.values, own.fill)

    @property
    def _is_lent(self) -> bool:
        return self._shared is not None and self._shared.is_lent()

    @property
    def _storage(self) -> Storage:
        """Its index buffers never change, so kernels may trust them and results share them."""
        self._unseal()
        return self._operand.storage

    def _over(self, buffers: Storage) -> Operand:
        latest = self._latest
        if latest is None or latest[0] is not buffers:
            storage = self._own._replace(levels=buffers.levels, values=buffers.values)
            self._own = with_widths(storage, storage.format)
            latest = self._latest = buffers, Operand(self._own, False, self._seal)
        return latest[1]

    def _share(self) -> Shared:
        if self._shared is None:
            shared = Shared(self._own, self._exclusive and "_operand" not in self.__dict__)
            self.__dict__ = {"_own": self._own, "_shared": shared, "_seal": self._seal}
            return shared
        return self._shared

    def _exported(self, export: Callable[[Storage], Any], takes_buffers: bool) -> Any:
        """Another library's array, which has either these very buffers or a pattern of its own."""
        if not takes_buffers:
            return export(self._storage._replace(borrowed=True))
        self._unseal()
        shared = self._share()
        lent = shared.lend()
        array = export(self._own._replace(levels=lent.levels, values=lent.values, borrowed=False))
        shared.follows(array)
        return array
