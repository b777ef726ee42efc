"""An exact trace of fixtures/known_rates.c."""
import platform

import pytest

from . import traces
from .programs import FIXTURES
from .reports import line_of

SOURCE = FIXTURES / "known_rates.c"
ROUNDS = 6000


def at(marker):
    return line_of(SOURCE, marker)


def trace(build, level="-O1", rounds=ROUNDS):
    if platform.machine() != "x86_64":
        pytest.skip("x86-64 only")
    traces.record(build(SOURCE.name, level, "-g"), str(rounds))
