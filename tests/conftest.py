import pytest

from skfd import BearingDiagnoser
from tests.helpers import simulated


@pytest.fixture(scope="session")
def diagnoser():
    """A three-class model that has seen no target."""
    return BearingDiagnoser(random_state=0).fit(*simulated(0))
