"""One agent tracking 200 cameras, of which 20 hang."""

import itertools

from tests.harness.cameras import Cameras, hang
from tests.harness.waiting import eventually

CAMERAS, HANGING = 200, 20
INTERVAL_SECONDS = 10
ROUNDS = 3

# When the agent gives up on a camera that hangs.
LIVENESS_TIMEOUT_SECONDS = 3


def measure(lab):
    cameras = lab.cleanup.enter_context(Cameras())
    for number in range(CAMERAS):
        cameras.add(number, misbehave=hang if number % (CAMERAS // HANGING) == 0 else None)

    lab.agent("a")
    lab.configure(handler={"name": "onvif"})
    eventually(lambda: len(cameras.probe_times) > ROUNDS, timeout=(ROUNDS + 2) * INTERVAL_SECONDS)

    lengths, asked = [], []
    for start, end in itertools.pairwise(cameras.probe_times[: ROUNDS + 1]):
        last_calls = [
            max((time for _, time in camera.calls if start <= time < end), default=None)
            for camera in cameras.cameras.values()
        ]
        asked.append(CAMERAS - last_calls.count(None))
        lengths.append(max(filter(None, last_calls)) - start + LIVENESS_TIMEOUT_SECONDS)

    healthy = sum(bool(item["status"]["healthyNodes"]) for item in lab.instances())
    yield (
        f"Longest of {ROUNDS} rounds over {CAMERAS} cameras, {HANGING} hanging",
        f"{max(lengths):.1f} s, with {min(asked)} asked in each and {healthy} Instances",
        f"within the discovery interval of {INTERVAL_SECONDS} s",
        max(lengths) < INTERVAL_SECONDS and (min(asked), healthy) == (CAMERAS, CAMERAS - HANGING),
    )
