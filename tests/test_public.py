"""Pins the public names and signatures, which cannot be taken back once they are released.

After adding to them, record the new list: `python tests/test_public.py`.
"""

import inspect
from pathlib import Path

import pytest

import rarefy as rf

RECORD = Path(__file__).with_name("public.txt")

# Each optional module, and the package that it needs.
OPTIONAL = {"dask": "dask.array", "mlir": "lark", "torch": "torch.autograd"}


def members(prefix, owner, names):
    for name in names:
        value = getattr(owner, name)
        if not inspect.ismodule(value):
            yield f"{prefix}.{name}", value
        if inspect.isclass(value) and not issubclass(value, Exception):
            yield from methods(f"{prefix}.{name}", value)


def methods(prefix, cls):
    # What a layer inherits from PyTorch is PyTorch's to change.
    own = {
        name
        for base in cls.__mro__
        if not base.__module__.startswith("torch")
        for name in vars(base)
    }
    names = sorted(name for name in own if not name.startswith("_"))
    return members(prefix, cls, names + ["__call__"] * ("__call__" in own))


def public(module):
    """Names and values, with those of the objects that its functions return."""
    owner = rf if module == "rf" else getattr(rf, module)
    prefix = "rf" if module == "rf" else f"rf.{module}"
    yield from members(prefix, owner, sorted(owner.__all__))
    if "kernel" in owner.__all__:
        yield from methods(f"{prefix}.kernel()", type(owner.kernel("y[i] = x[i]")))
    if "jit" in owner.__all__:
        yield from methods(f"{prefix}.jit()", type(owner.jit(abs)))


def line(name, value):
    if not callable(value) or value is rf.RarefyError:
        return name
    parameters = inspect.signature(value).parameters.values()
    bare = [parameter.replace(annotation=parameter.empty) for parameter in parameters]
    return f"{name}{inspect.Signature(bare)}"


def recorded():
    sections = (section.splitlines() for section in RECORD.read_text().split("\n\n"))
    return {heading.strip("[]"): lines for heading, *lines in sections}


@pytest.fixture(params=["rf", "linalg", "nn", *OPTIONAL])
def module(request):
    if request.param in OPTIONAL:
        pytest.importorskip(OPTIONAL[request.param])
    return request.param


def test_names_and_signatures_are_as_recorded(module):
    assert [line(*item) for item in public(module)] == recorded()[module]


def test_every_public_name_has_a_docstring(module):
    assert [name for name, value in public(module) if not value.__doc__] == []


def test_no_public_module_is_left_out():
    modules = {name for name in dir(rf) if name not in rf.__all__} | {"linalg", "nn"}
    # The names of rf.scipy are those of the installed SciPy, which tests/drop_in checks.
    assert modules - {"scipy"} == set(recorded()) - {"rf"}


if __name__ == "__main__":
    sections = (
        "\n".join([f"[{name}]", *(line(*item) for item in public(name))])
        for name in ["rf", "linalg", "nn", *OPTIONAL]
    )
    RECORD.write_text("\n\n".join(sections) + "\n")
