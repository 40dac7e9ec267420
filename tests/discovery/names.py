"""Gives a program a resolv.conf and a hosts file of its own, and runs dnsmasq for it."""

NAME_SERVER = "127.0.0.54"
POD = (
    f"search lab.svc.cluster.local svc.cluster.local cluster.local plant.test\n"
    f"nameserver {NAME_SERVER}\noptions ndots:5\n"
)


def resolving(directory, resolv_conf=POD, hosts=""):
    """A wrapper for a command."""
    directory.mkdir()
    (directory / "resolv.conf").write_text(resolv_conf)
    (directory / "hosts").write_text(hosts)
    script = 'for f in resolv.conf hosts; do mount --bind "$0/$f" /etc/$f || exit; done; exec "$@"'
    return ["unshare", "--mount", "sh", "-c", script, directory]


def name_server(peer, *flags):
    """It refuses any domain that the flags do not give it."""
    alone = ["--no-daemon", "--conf-file=/dev/null", "--no-resolv", "--no-hosts"]
    listen = ["--bind-interfaces", f"--listen-address={NAME_SERVER}"]
    return peer("dnsmasq", *alone, *listen, *flags, ready="started")
