"""Slips in a Configuration, and trouble with nodes and their agents."""

from tests.faults.catalogue import on_configuration, on_instance
from tests.faults.scene import Scene
from tests.harness.lab import echo, static, udev


@on_configuration("HandlerNotFound", 'no handler named "onfiv"', "onvif")
def handler_is_misspelt(scene):
    scene.apply({"name": "onfiv", "discoveryDetails": ""})


@on_configuration("InvalidDiscoveryDetails", "line 3")
def details_are_badly_indented(scene):
    scene.apply({"name": "static", "discoveryDetails": "devices:\n- id: a\n tcp: 127.0.0.1:1\n"})


@on_configuration("InvalidDiscoveryDetails", 'tcp is "192.0.2.7"; expected HOST:PORT')
def address_has_no_port(scene):
    scene.apply(static({"id": "dock", "tcp": "192.0.2.7"}))


@on_configuration("InvalidDiscoveryDetails", 'the id "dock" is given twice')
def id_is_given_twice(scene):
    scene.apply(static({"id": "dock", "path": "/dev/null"}, {"id": "dock", "path": "/dev/zero"}))


@on_configuration("InvalidDiscoveryDetails", 'the label zone is "back yard"')
def label_has_a_space(scene):
    scene.apply(static({"id": "dock", "path": "/dev/null", "labels": {"zone": "back yard"}}))


@on_configuration("InvalidDiscoveryDetails", "udev rule 1: expected == or !=")
def rule_assigns(scene):
    scene.apply(udev('KERNEL="video0"'))


def with_login(scene):
    login = {"name": "password", "valueFrom": {"secretKeyRef": {"name": "login", "key": "pass"}}}
    scene.apply({**echo("sensor"), "discoveryProperties": [login]})


@on_configuration("PropertyNotFound", "login", "forbidden", "secret-access.yaml")
def agents_may_not_read_the_secret(scene):
    scene.create("secrets", "login", stringData={"pass": "hunter2"})
    with_login(scene)


@on_configuration("PropertyNotFound", "login", "pass")
def secret_lacks_the_key(scene):
    scene.create("secrets", "login", stringData={"password": "hunter2"})
    scene.open_to_agents("login")
    with_login(scene)


@on_configuration("NameConflict", "has the same name")
def name_is_taken_in_another_namespace(scene):
    first = Scene(scene.site, scene.name)
    first.apply()
    first.wait_ready(scene.name)
    scene.apply()


@on_configuration("NoAgent", "spec.nodeSelector (site=nort)")
def selector_matches_no_node(scene):
    scene.apply(nodeSelector={"site": "nort"})


@on_instance("GracePeriod", "labels no longer match the Configuration's spec.nodeSelector")
def node_loses_its_label(scene):
    scene.label_node("node-c", sensors="true")
    scene.apply(nodeSelector={"sensors": "true"})
    return lambda: scene.label_node("node-c", sensors=None)


@on_instance("GracePeriod", "the agent on node-b was lost", "its Node is Ready", "not deleted")
def agent_dies_on_a_working_node(scene):
    scene.apply(on="node-b")
    return scene.site.agents["node-b"].kill


@on_instance("GracePeriod", "the agent on node-e was lost", "its Node is not Ready")
def node_dies(scene):
    agent = scene.site.add_agent("node-e")
    scene.apply(on="node-e")
    return agent.kill


@on_configuration("NotOffered", "no kubelet at /nonexistent/kubelet", "--kubelet-dir")
def kubelet_has_another_root(scene):
    scene.site.add_agent("node-f")
    status = {"nodeInfo": {"kubeletVersion": "v1.34.0"}}
    scene.api.patch("nodes", None, "node-f/status", {"status": status})
    scene.apply(on="node-f")
