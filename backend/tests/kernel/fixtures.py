import os

import pytest

from lab.guest import Guest
from lab.image import KERNELS


@pytest.fixture(scope="session")
def guest():
    """One guest for the whole run. Tests leave it as they found it."""
    with Guest(os.environ.get("STOCKADE_LAB_KERNEL", KERNELS[0])) as booted:
        yield booted
