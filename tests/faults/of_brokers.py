"""Brokers that are refused, do not start, or crash. All are on a real kubelet."""

from tests.faults.catalogue import on_configuration, on_instance
from tests.harness.devices import pod_spec
from tests.harness.lab import name_of
from tests.harness.waiting import eventually


def broker_pod(script="exec sleep inf", pod=None, **container):
    spec = pod_spec("{{PLACEHOLDER}}", script=script, **(pod or {}))
    spec["containers"][0]["resources"]["limits"].update(container.pop("limits", {}))
    spec["containers"][0].update(container)
    return spec


def with_broker(scene, *arguments, **options):
    scene.apply(on="node-a", brokerSpec={"brokerPodSpec": broker_pod(*arguments, **options)})


def with_job(scene, script="exec sleep inf"):
    template = {"spec": broker_pod(script, {"restartPolicy": "Never"})}
    job = {"template": template, "backoffLimit": 0}
    scene.apply(on="node-a", brokerSpec={"brokerJobSpec": job})


def restrict(scene):
    labels = {"pod-security.kubernetes.io/enforce": "restricted"}
    scene.api.patch("namespaces", None, scene.namespace, {"metadata": {"labels": labels}})


def once_found(scene, before_broker):
    """The broker comes with an edit, after something has been put in its way."""

    def then():
        before_broker(name_of(scene.instance(scene.name)))
        scene.edit(scene.name, brokerSpec={"brokerPodSpec": broker_pod()})

    scene.apply(on="node-a")
    return then


@on_instance("BrokerNotReady", "exit code 2", "open rtsp://", "@192.0.2.7/live: 401 Unauthorized")
def broker_crashes(scene):
    said = "open rtsp://admin:$(echo hunter)2@192.0.2.7/live: 401 Unauthorized"
    with_broker(scene, f'echo starting; echo "{said}" >&2; sleep 1; exit 2')


@on_instance("BrokerNotReady", "crash loop", "exit code 0")
def broker_ends_at_once(scene):
    with_broker(scene, "true")


@on_instance("BrokerNotReady", "OOMKilled at its memory limit of 16Mi")
def broker_runs_out_of_memory(scene):
    with_broker(scene, "sleep 2; x=x; while true; do x=$x$x; done", limits={"memory": "16Mi"})


@on_instance("BrokerNotReady", "/bin/broker", "no such file")
def command_does_not_exist(scene):
    with_broker(scene, command=["/bin/broker"])


@on_instance("BrokerNotReady", "container setup ended with exit code 1", "no firmware")
def init_container_fails(scene):
    setup = {**broker_pod("echo no firmware; sleep 1; exit 1")["containers"][0], "name": "setup"}
    with_broker(scene, pod={"initContainers": [setup]})


@on_instance("BrokerNotReady", "cannot pull image localhost/brokr:1")
def image_does_not_exist(scene):
    with_broker(scene, image="localhost/brokr:1")


@on_instance("BrokerNotReady", "ErrImageNeverPull", "localhost/broker:2")
def image_is_not_loaded(scene):
    with_broker(scene, image="localhost/broker:2", imagePullPolicy="Never")


@on_instance("BrokerNotReady", "InvalidImageName", "localhost/Broker:1")
def image_name_is_malformed(scene):
    with_broker(scene, image="localhost/Broker:1")


def with_volume(scene, **source):
    mounts = [{"name": "data", "mountPath": "/data"}]
    with_broker(scene, pod={"volumes": [{"name": "data", **source}]}, volumeMounts=mounts)


@on_instance("BrokerNotReady", "FailedMount", 'secret "camera-login" not found')
def volume_names_a_missing_secret(scene):
    with_volume(scene, secret={"secretName": "camera-login"})


@on_instance("BrokerNotReady", "FailedMount", "/srv/recordings is not a directory")
def volume_names_a_missing_folder(scene):
    with_volume(scene, hostPath={"path": "/srv/recordings", "type": "Directory"})


@on_instance("BrokerNotReady", 'persistentvolumeclaim "recordings" not found')
def volume_names_a_missing_claim(scene):
    with_volume(scene, persistentVolumeClaim={"claimName": "recordings"})


@on_instance("BrokerNotReady", 'configmap "settings" not found')
def environment_names_a_missing_config_map(scene):
    with_broker(scene, envFrom=[{"configMapRef": {"name": "settings"}}])


@on_instance("BrokerNotReady", "Readiness probe failed", "8080: connect: connection refused")
def readiness_probe_fails(scene):
    with_broker(scene, readinessProbe={"tcpSocket": {"port": 8080}, "periodSeconds": 2})


@on_instance("BrokerNotReady", "crash loop", "Liveness probe failed")
def liveness_probe_kills_it(scene):
    probe = {"tcpSocket": {"port": 8080}, "periodSeconds": 2, "failureThreshold": 1}
    with_broker(scene, livenessProbe=probe)


@on_instance("BrokerNotReady", "is unschedulable (Insufficient cpu)")
def node_is_too_small(scene):
    with_broker(scene, limits={"cpu": "900"})


@on_instance("BrokerNotReady", "the device's only slot, which Pod", "/viewer holds on node-a")
def another_pod_holds_the_slot(scene):
    def take_slot(instance):
        scene.create("pods", "viewer", spec=pod_spec(f"akri.sh/{instance}"))
        eventually(lambda: scene.get("instances", instance)["status"].get("holders"), timeout=120)

    return once_found(scene, take_slot)


@on_instance("Cordoned", "the Instance is cordoned")
def instance_was_left_cordoned(scene):
    return once_found(scene, lambda name: scene.annotate("instances", name, state="Cordoned"))


@on_instance("CreateFailed", "one of that name exists, and this Instance does not own it")
def another_pod_has_the_name(scene):
    spec = pod_spec("example.com/none")
    return once_found(scene, lambda name: scene.create("pods", f"node-a-{name}-pod", spec=spec))


@on_instance("NoEligibleNode", "node-a does not match", "nodeSelector")
def broker_selects_other_nodes(scene):
    with_broker(scene, pod={"nodeSelector": {"gpu": "true"}})


@on_instance("CreateFailed", "exceeded quota: small")
def quota_is_used_up(scene):
    scene.create("resourcequotas", "small", spec={"hard": {"pods": "0"}})
    status = {"hard": {"pods": "0"}, "used": {"pods": "0"}}
    scene.patch("resourcequotas", "small/status", {"status": status})
    with_broker(scene)


@on_instance("CreateFailed", 'violates PodSecurity "restricted')
def pod_security_refuses_it(scene):
    restrict(scene)
    with_broker(scene)


@on_instance("CreateFailed", 'serviceaccount "broker" not found')
def service_account_is_missing(scene):
    with_broker(scene, pod={"serviceAccountName": "broker"})


@on_instance("CreateFailed", 'RuntimeClass "nvidia" not found')
def runtime_class_is_missing(scene):
    with_broker(scene, pod={"runtimeClassName": "nvidia"})


@on_instance("CreateFailed", 'unknown field "spec.containers[0].comand"')
def field_is_misspelt(scene):
    with_broker(scene, comand=["true"])


@on_instance("BrokerFailed", "BackoffLimitExceeded", "exit code 4", "firmware too old")
def job_fails(scene):
    with_job(scene, "echo firmware too old; sleep 1; exit 4")


@on_instance("BrokerNotReady", "has no active Pod", "violates PodSecurity")
def pods_of_a_job_are_refused(scene):
    restrict(scene)
    with_job(scene)


@on_configuration("CreateFailed", "spec.ports[0].port: Invalid value: 70000")
def service_has_a_bad_port(scene):
    brokers = {"brokerPodSpec": broker_pod()}
    service = {"ports": [{"port": 70000}]}
    scene.apply(on="node-a", brokerSpec=brokers, configurationServiceSpec=service)
