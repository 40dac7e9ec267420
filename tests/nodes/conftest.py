import pytest

from tests.harness import machine, sandbox
from tests.harness.cluster import Cluster


@pytest.fixture(scope="session")
def cluster(tmp_path_factory):
    if reason := sandbox.why_absent():
        pytest.skip(f"a cluster with real nodes {reason}")
    machine.create_bridge()
    cluster = Cluster(tmp_path_factory.mktemp("cluster"))
    try:
        yield cluster.start()
    finally:
        cluster.stop()
