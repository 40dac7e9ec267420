"""What a node runs on: namespaces that look like a machine of its own. Only for the sandbox."""

import subprocess
from pathlib import Path

from tests.harness import cgroups
from tests.harness.processes import Process
from tests.harness.waiting import eventually

BRIDGE = "nodes"
GATEWAY = "10.200.0.1"

# They also hide the sockets and the state of the real machine's runtime and kubelet.
PRIVATE_DIRECTORIES = ("/run", "/var/lib", "/var/log")

# The kubelet would set these for the real machine. It gets plain files with the values it wants.
SYSCTLS = {
    "vm/overcommit_memory": 1,
    "vm/panic_on_oom": 0,
    "kernel/panic": 10,
    "kernel/panic_on_oops": 1,
    "kernel/keys/root_maxkeys": 1000000,
    "kernel/keys/root_maxbytes": 25000000,
}


def run(*command):
    words = [str(word) for word in command]
    result = subprocess.run(words, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    assert result.returncode == 0, f"{' '.join(words)}: {result.stderr}"
    return result.stdout


def create_bridge():
    # Without an address of its own, it would change to that of each new port.
    run("ip", "link", "add", BRIDGE, "address", "02:00:00:00:00:01", "up", "type", "bridge")
    run("ip", "address", "add", f"{GATEWAY}/24", "dev", BRIDGE)
    # The `kubernetes` Service's address, so that Pods reach the API server without kube-proxy.
    run("ip", "address", "add", "10.96.0.1/32", "dev", BRIDGE)
    Path("/proc/sys/net/ipv4/ip_forward").write_text("1")


def remove_bridge():
    run("ip", "link", "delete", BRIDGE)


class Machine:
    """It shares /dev and the pid namespace, so that tests can signal what runs on it."""

    def __init__(self, name, number, directory, cgroup):
        self.name = name
        self.address = f"10.200.0.{10 + number}"
        self.pod_range = f"10.244.{number}.0/24"
        self.directory = directory
        self.cgroup = cgroup
        self.services_cgroup = cgroup.child("services")
        unshare = ["unshare", "--mount", "--net", "--uts", "--ipc", "--cgroup"]
        command = [*cgroup.wrapper(), *unshare, "sleep", "infinity"]
        self.holder = Process("namespaces", command, directory)

    @property
    def wrapper(self):
        """An argv prefix that runs a program here. It execs, so signals reach the program."""
        return ["nsenter", f"--target={self.holder.popen.pid}", "--mount", "--net", "--uts", "--wd"]

    def run(self, *command):
        return run(*self.wrapper, *command)

    def path(self, inside):
        """Do not resolve() the result: that would lead to the real machine's file."""
        return Path(f"/proc/{self.holder.popen.pid}/root") / Path(inside).relative_to("/")

    def service(self, name, command, environment=None):
        """A process that, like all its offspring, ends with `kill_services`."""
        enter = [*self.services_cgroup.wrapper(), *self.wrapper, "--ipc", "--cgroup"]
        return Process(name, [*enter, *command], self.directory, environment)

    def kill_services(self):
        self.cgroup.kill(spare=self.holder.popen.pid)

    def create(self):
        self.cgroup.create()
        self.holder.start()
        eventually(lambda: Path(f"/proc/{self.holder.popen.pid}/comm").read_text() == "sleep\n")
        # Only now: the holder had to be in the node's cgroup to make that the top of its namespace.
        self.services_cgroup.create()

        self.run("sh", "-c", f"echo {self.name} >/proc/sys/kernel/hostname")
        for directory in PRIVATE_DIRECTORIES:
            self.run("mount", "-t", "tmpfs", "-o", "mode=755", "tmpfs", directory)
        self._mount_sys()
        self._mask_sysctls()
        self.run("mount", "--make-rshared", "/")
        self._connect()

    def destroy(self):
        self.cgroup.kill()
        self.holder.kill()

    def make_room(self):
        """After `destroy`, for another machine of the same name and number."""
        self.cgroup.remove()
        run("ip", "route", "delete", self.pod_range)
        run("ip", "neighbour", "flush", "to", self.address)
        eventually(lambda: f": {self.name}@" not in run("ip", "link"))

    def _mount_sys(self):
        # The inherited one shows the real machine's network devices and cgroups.
        self.run("umount", "--lazy", "/sys")
        self.run("mount", "-t", "sysfs", "sysfs", "/sys")
        if not cgroups.is_version_2():
            self.run("mount", "-t", "tmpfs", "tmpfs", cgroups.MOUNTS)
        for mount_point, controllers, _ in cgroups.hierarchies():
            kind = ["cgroup", "-o", ",".join(controllers)] if controllers else ["cgroup2"]
            self.path(mount_point).mkdir(exist_ok=True)
            run(*self.wrapper, "--cgroup", "mount", "-t", *kind, "cgroup", mount_point)
            if len(controllers) > 1:
                for controller in set(controllers) - {mount_point.name}:
                    self.path(cgroups.MOUNTS / controller).symlink_to(mount_point.name)

    def _mask_sysctls(self):
        for name, value in SYSCTLS.items():
            mask = f"/run/{name.replace('/', '.')}"
            self.path(mask).write_text(f"{value}\n")
            self.run("mount", "--bind", mask, f"/proc/sys/{name}")

    def _connect(self):
        peer = ["peer", "name", "eth0", "netns", self.holder.popen.pid]
        run("ip", "link", "add", self.name, "master", BRIDGE, "up", "type", "veth", *peer)
        run("ip", "route", "add", self.pod_range, "via", self.address)
        self.run("ip", "link", "set", "lo", "up")
        self.run("ip", "link", "set", "eth0", "up")
        self.run("ip", "address", "add", f"{self.address}/24", "dev", "eth0")
        self.run("ip", "route", "add", "default", "via", GATEWAY)
