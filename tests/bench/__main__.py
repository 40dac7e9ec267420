"""`make bench`: each measure beside its target. ARGS names some of them."""

import os
import sys
import tempfile
from pathlib import Path

from tests.bench import cameras, probes, slots, tree
from tests.cluster.control_plane import ControlPlane
from tests.e2e.lab import Lab

BENCHMARKS = {
    "slots": slots.measure,
    "cameras": cameras.measure,
    "probes": probes.measure,
    "tree": tree.measure,
}


def main():
    if not os.environ.get("VIGLA_PRIVATE_NETWORK"):
        return "It needs a network namespace: root, or unprivileged user namespaces."

    missed = 0
    print(f"{os.cpu_count()} cores; the control plane and the clients share them.\n")
    for name in sys.argv[1:] or BENCHMARKS:
        with tempfile.TemporaryDirectory(prefix="vigla-bench-") as directory:
            plane = ControlPlane(Path(directory))
            try:
                with Lab(plane.start(), Path(directory), owns_plane=True) as lab:
                    for measure, result, target, is_met in BENCHMARKS[name](lab):
                        missed += not is_met
                        print(f"{measure}: {result}\n    {'met' if is_met else 'MISSED'}: {target}")
            finally:
                plane.stop()
    return 1 if missed else 0


sys.exit(main())
