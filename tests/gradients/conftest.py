import pytest


@pytest.fixture(autouse=True)
def seeded():
    pytest.importorskip("torch.autograd")
    import torch

    torch.manual_seed(0)
