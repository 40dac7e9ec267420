import pytest

from tests.harness import machine, sandbox


@pytest.fixture(scope="module")
def bridge():
    if reason := sandbox.why_absent():
        pytest.fail(f"the virtual machine {reason}")
    machine.create_bridge()
    yield
    machine.remove_bridge()
