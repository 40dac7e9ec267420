import contextlib
import os
import subprocess
import tempfile
from pathlib import Path

import pytest

from tests.discovery.peers import install
from tests.harness.cameras import Cameras
from tests.harness.mqtt import Mosquitto
from tests.harness.opcua_servers import Talker
from tests.harness.processes import Process
from tests.harness.waiting import eventually


@pytest.fixture(scope="session", autouse=True)
def private_network():
    if not os.environ.get("VIGLA_PRIVATE_NETWORK"):
        pytest.skip("needs a network namespace: root, or unprivileged user namespaces")


@pytest.fixture
def other_machines(private_network):
    """Addresses that can be served here, although no interface has them."""
    route = ["local", "203.0.113.0/24", "dev", "lo"]
    subprocess.run(["ip", "route", "replace", *route], check=True)
    yield
    subprocess.run(["ip", "route", "delete", *route], check=True)


@pytest.fixture
def cameras():
    with Cameras() as cameras:
        yield cameras


@pytest.fixture
def talker():
    """Starts a Talker."""
    started = []

    def start(*arguments, **options):
        started.append(Talker(*arguments, **options))
        return started[-1]

    yield start
    for each in started:
        each.stop()


@pytest.fixture
def mosquitto(tmp_path):
    """Starts one."""
    with contextlib.ExitStack() as started:

        def start(*settings, **options):
            server = Mosquitto(tmp_path, *settings, **options)
            started.callback(server.kill)
            return server.start()

        yield start


@pytest.fixture
def handlers_directory():
    # Short, because a socket's path is limited.
    with tempfile.TemporaryDirectory(prefix="vigla-") as directory:
        yield Path(directory)


@pytest.fixture
def peer(tmp_path):
    """Starts a script of peers/ or a program, and waits until it is ready."""
    started = []

    def start(program, *arguments, ready="ready"):
        is_script = str(program).endswith(".py")
        command = [install.PYTHON, install.HERE / program] if is_script else [program]
        command += arguments
        process = Process(f"peer-{len(started)}", command, tmp_path).start()
        started.append(process)
        eventually(lambda: ready in process.log() or not process.is_running(), timeout=60)
        assert process.is_running(), process.log()
        return process

    yield start
    for process in started:
        process.kill()
