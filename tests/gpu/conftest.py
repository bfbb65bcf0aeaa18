"""These tests run on a GPU if there is one, and otherwise on a CPU that stands in for it."""

import gc
import shutil
import sys

import pytest

import rarefy as rf
from rarefy.runtime.cuda import driver


def has_gpu():
    try:
        driver.Card(0)
    except rf.RarefyError:
        return False
    return True


@pytest.fixture(scope="package")
def card():
    if has_gpu():
        yield driver.card(0)
        return
    if sys.platform != "linux" or not shutil.which("cc"):
        pytest.skip("standing in for a GPU needs Linux and a C compiler")
    from gpu.emulator import emulated

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(driver, "card", emulated)
        yield emulated(0)
    gc.collect()
    assert not emulated(0).overruns


@pytest.fixture
def gpu():
    if not has_gpu():
        pytest.skip("this needs an NVIDIA GPU")
