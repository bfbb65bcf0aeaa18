"""Finds a program's template for the operands of each call. It takes and gives `Storage`."""

from __future__ import annotations

import copy
from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from rarefy.base.caching import cached_property
from rarefy.compiler.algebra import syntax
from rarefy.compiler.algebra.elaborate import Request, operand_tensor
from rarefy.compiler.algebra.problem import Guess, Problem, buffer_name, buffer_names
from rarefy.compiler.schedule.steps import Options
from rarefy.compiler.target import Target
from rarefy.compiler.templates import Template, template
from rarefy.formats.format import identity
from rarefy.formats.storage import Storage
from rarefy.runtime import host, store
from rarefy.runtime.binding import Binding, Job
from rarefy.runtime.operand import Operand
from rarefy.runtime.plans import Plans
from rarefy.runtime.steps import Buffers

_BINDINGS = 1024  # that one program remembers
_KEPT_AT_ONCE = 8  # of those; any more wait for their second call
_TEMPLATES = 32  # for one set of operand types; they differ in their conditions on the shapes


class Settings(NamedTuple):
    """What a user may say in place of the planner."""

    threads: int
    order: tuple[str, ...] | None = None
    vector_width: int | None = None
    reassociate: bool = True
    bound: tuple[str, ...] = ()  # the operands that are the same at every call
    # Other figures than this machine's, and for tests, rules to apply whatever their price.
    target: Target | None = None
    forced: frozenset[str] = frozenset()


class Dispatcher:
    """Operands are listed in the order of `names.operands`, and offsets in that of their names."""

    def __init__(self, program: syntax.Program, request: Request, settings: Settings) -> None:
        self.program, self.request, self.settings = program, request, settings
        self.names = syntax.names(program)
        self.bindings: dict[tuple[Any, ...], Binding] = {}
        self.kept: dict[Any, Buffers] = {}  # what follows from the bound operands alone
        self._seen: set[int] = set()
        self._families: dict[tuple[Any, ...], _Family] = {}

    def __call__(
        self, operands: Sequence[Operand], sizes: dict[str, int], offsets: Sequence[int] = ()
    ) -> list[Storage]:
        """The new contents of each updated operand, and last the result."""
        arrays = [array for operand in operands for array in operand.arrays]
        return self.bind(operands, sizes, offsets).run(arrays, operands)

    @cached_property
    def options(self) -> Options:
        threads, order, width, reassociate, bound, target, forced = self.settings
        tensors = (operand_tensor(n) for n, name in enumerate(self.names.operands) if name in bound)
        machine = target or host.target(threads)
        return Options(machine, width, order, reassociate, forced=forced, bound=tuple(tensors))

    @cached_property
    def title(self) -> str:
        return f"{self.program[-1].name}({', '.join(self.names.operands)})"

    def sibling(self) -> Dispatcher:
        """One that shares the plans, but keeps results for bound operands of its own."""
        other = copy.copy(self)
        other.bindings, other.kept = {}, {}
        return other

    def job(self, sizes: dict[str, int], offsets: Sequence[int]) -> Job:
        return Job(sizes, offsets, self.request, self.options)

    def bind(
        self, operands: Sequence[Operand], sizes: dict[str, int], offsets: Sequence[int]
    ) -> Binding:
        key = (*[operand.signature for operand in operands], *offsets, *sizes.items())
        return self.bindings.get(key) or self.add(key, operands, sizes, offsets)

    def add(
        self,
        key: tuple[Any, ...],
        operands: Sequence[Operand],
        sizes: dict[str, int],
        offsets: Sequence[int],
    ) -> Binding:
        """A binding for calls with this key, which must tell their signatures."""
        binding = Binding(self, self.job(sizes, offsets), operands)
        if len(self.bindings) >= _BINDINGS:
            self.bindings.clear()
        if len(self.bindings) < _KEPT_AT_ONCE or self._comes_again(key):
            self.bindings[key] = binding
        return binding

    def _comes_again(self, key: tuple[Any, ...]) -> bool:
        """Bindings that are never used again would pile up, and set off the cycle collector."""
        if (mark := hash(key)) in self._seen:
            return True
        if len(self._seen) >= 2 * _BINDINGS:
            self._seen.clear()
        self._seen.add(mark)
        return False

    def instantiate(self, job: Job, operands: Sequence[Operand]) -> tuple[Plans, Problem]:
        kinds = tuple([operand.kind for operand in operands])
        usual = job.request is self.request and job.options is self.options and not job.refuted
        key = kinds, tuple(job.sizes), None if usual else _spelled(job)
        if (family := self._families.get(key)) is None:
            stored = store.key_of(self.program, *key[:2], _spelled(job))
            family = self._families[key] = _Family(self, stored)
        return family.instantiate(job, operands)


def _spelled(job: Job) -> str:
    format, *rest = job.request
    return repr(
        (format and identity(format), rest, job.options, sorted(g.name for g in job.refuted))
    )


class _Family:
    """The templates for operands of one set of types. On disk they are numbered from 0."""

    def __init__(self, owner: Dispatcher, key: str) -> None:
        self._owner, self._key = owner, key
        self._members: list[Plans] = []
        self._read = 0

    def instantiate(self, job: Job, operands: Sequence[Operand]) -> tuple[Plans, Problem]:
        inputs = [side for operand in operands for side in operand.storage.shape]
        inputs += (*job.sizes.values(), *job.offsets)
        for plans in self._members:
            if problem := plans.problem_for(inputs, operands):
                return plans, problem
        what = f"types and extents of {self._owner.title}"
        while stored := store.load(key := store.key_of(self._key, self._read), what):
            self._read += 1
            if problem := (plans := self._add(stored, job, operands)).problem_for(inputs, operands):
                return plans, problem
        why = ", as the shapes break a condition" if self._members else ", as the types are new"
        with store.timed(what, why):
            made = self._elaborate(job, operands)
            made = made._replace(digest=store.digest(made.problem.assignments))
        if self._read < _TEMPLATES:
            store.save(key, made)
            self._read += 1
        problem = (plans := self._add(made, job, operands)).problem_for(inputs, operands)
        assert problem is not None
        return plans, problem

    def _elaborate(self, job: Job, operands: Sequence[Operand]) -> Template:
        names, options = self._owner.names, job.options
        return template(
            self._owner.program,
            {name: operand.type for name, operand in zip(names.operands, operands, strict=True)},
            job.sizes,
            dict(zip(names.offsets, job.offsets, strict=True)),
            job.request,
            job.refuted if options.reassociate else job.refuted | {Guess.SPLIT},
            options.target,
        )

    def _add(self, member: Template, job: Job, operands: Sequence[Operand]) -> Plans:
        inputs: dict[str, Any] = {}
        for position, operand in enumerate(operands):
            tensor = operand_tensor(position)
            names = (
                *buffer_names(tensor, operand.storage.format.levels),
                buffer_name(tensor, "fill"),
            )
            inputs |= {
                name: array.dtype for name, array in zip(names, operand.arrays, strict=False)
            }
        # Templates that differ only in their conditions share what is stored of their plans.
        problem = member.problem
        key = store.key_of(self._key, member.digest, member.sized, member.widths, problem.guards)
        plans = Plans(self._owner.title, member, key, inputs, job.options)
        self._members = [*self._members[1 - _TEMPLATES :], plans]
        return plans


def dispatcher(program: syntax.Program, request: Request, settings: Settings) -> Dispatcher:
    """The one dispatcher of equal programs, so that they share what it has found."""
    return _dispatcher(program, request, request.format and identity(request.format), settings)


@lru_cache(maxsize=512)
def _dispatcher(
    program: syntax.Program, request: Request, format_key: object, settings: Settings
) -> Dispatcher:
    return Dispatcher(program, request, settings)
