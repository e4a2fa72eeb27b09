"""The compilers that the tests build with."""

import pytest

from .support import COMPILERS


@pytest.fixture(
    params=[
        pytest.param(it, id=str(it), marks=[pytest.mark.full] if it.name == "clang" else [])
        for it in COMPILERS
    ]
)
def compiler(request):
    return request.param
