import pytest

from rarefy.scipy._choice import policy


@pytest.fixture
def always():
    """As under RAREFY_SCIPY=always."""
    before = "always" * policy.always
    policy.choose("always")
    yield
    policy.choose(before)
