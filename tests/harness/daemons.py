"""Vigla's own programs, from VIGLA_BIN unless `bin_directory` names another build."""

import os

from tests.harness.control_plane import REPOSITORY
from tests.harness.processes import Process


def program(name, bin_directory=None):
    directory = bin_directory or os.environ.get("VIGLA_BIN", "build/bin")
    return (REPOSITORY / directory / name).resolve()


class Controller(Process):
    def __init__(
        self, plane, directory, flags, name="vigla-controller", environment=None, bin_directory=None
    ):
        kubeconfig = plane.token_kubeconfig(plane.tokens["vigla-controller"])
        command = [program("vigla-controller", bin_directory), f"--kubeconfig={kubeconfig}", *flags]
        super().__init__(name, command, directory, environment)


class Agent(Process):
    """An agent whose debugEcho devices can be unplugged."""

    def __init__(
        self,
        plane,
        directory,
        node,
        flags,
        environment=None,
        wrapper=(),
        kubelet_directory=None,
        handlers_directory=None,
        cdi_directory=None,
        bin_directory=None,
    ):
        self.node = node
        self.cdi_directory = cdi_directory or directory / f"{node[:60]}.cdi"
        self.availability = directory / f"{node[:60]}.availability"
        command = [
            *wrapper,
            program("vigla-agent", bin_directory),
            f"--kubeconfig={plane.token_kubeconfig(plane.agent_token(node))}",
            f"--node-name={node}",
            # Never those of the machine that this runs on.
            f"--kubelet-dir={kubelet_directory or '/nonexistent/kubelet'}",
            f"--handlers-dir={handlers_directory or '/nonexistent/handlers'}",
            *([] if bin_directory else [f"--cdi-dir={self.cdi_directory}"]),
            "--enable-debug-echo",
            f"--debug-echo-file={self.availability}",
            *flags,
        ]
        super().__init__(f"vigla-agent-{node[:60]}", command, directory, environment)

    def unplug(self):
        self.availability.write_text("OFFLINE\n")

    def plug(self):
        self.availability.write_text("")
