import pytest

from tests.upgrade import releases


@pytest.fixture(scope="session", params=releases.RELEASES)
def release(request):
    return releases.build(releases.RELEASES[request.param])
