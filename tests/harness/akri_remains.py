"""A cluster as Akri leaves it: its CRDs, field managers, finalizers, slots and brokers."""

import yaml

from tests.harness.api import path_of
from tests.harness.control_plane import REPOSITORY

OUR_FIELDS = (
    "gracePeriodSeconds",
    "nodeSelector",
    "probes",
    "expectedDevices",
    "instanceLabels",
    "deviceId",
    "replicas",
    "rollout",
    "workloads",
    "allocation",
    "claimNamespaces",
    "attributes",
)
OUR_KEYWORDS = ("x-kubernetes-validations", "maxItems", "maxLength", "maximum")


def without(value, keys):
    if isinstance(value, dict):
        return {key: without(item, keys) for key, item in value.items() if key not in keys}
    return [without(item, keys) for item in value] if isinstance(value, list) else value


def install_crds(plane):
    """Ours, less all that we have added."""
    for path in (REPOSITORY / "crds/configurations.yaml", REPOSITORY / "crds/instances.yaml"):
        crd = without(yaml.safe_load(path.read_text()), (*OUR_FIELDS, *OUR_KEYWORDS))
        (version,) = crd["spec"]["versions"]
        del version["subresources"], version["additionalPrinterColumns"]
        del version["schema"]["openAPIV3Schema"]["properties"]["status"]
        plane.api.request("POST", path_of("customresourcedefinitions", fieldManager="helm"), crd)
    plane.wait_for_crds()


def owned_by(owner, **more):
    metadata = owner["metadata"]
    reference = {"apiVersion": "akri.sh/v0", "kind": owner["kind"], "controller": True, **more}
    return [{**reference, "name": metadata["name"], "uid": metadata["uid"]}]


class Remains:
    def __init__(self, plane, namespace):
        self.api = plane.api
        self.namespace = namespace

    def apply(self, kind, name, manager, metadata=None, **body):
        path = path_of(f"{kind.lower()}s", self.namespace, name, fieldManager=manager)
        body |= {
            "apiVersion": "akri.sh/v0",
            "kind": kind,
            "metadata": {"name": name, **(metadata or {})},
        }
        return self.api.request("PATCH", path, body, "application/apply-patch+yaml")

    def finalize(self, kind, name, nodes):
        for node in nodes:
            self.apply(kind, name, f"{node}-fin", {"finalizers": [node]})

    def configuration(self, name, nodes, **spec):
        created = self.apply("Configuration", name, "helm", spec=spec)
        self.finalize("Configuration", name, nodes)
        return created

    def instance(self, configuration, digits, nodes, properties, usage):
        owner = configuration["metadata"]["name"]
        name = f"{owner}-{digits}"
        spec = {
            "configurationName": owner,
            "cdiName": f"akri.sh/{owner}={digits}",
            "capacity": configuration["spec"]["capacity"],
            "shared": True,
            "brokerProperties": properties,
        }
        metadata = {"ownerReferences": owned_by(configuration)}
        for node in nodes:
            created = self.apply("Instance", name, node, metadata, spec={**spec, "nodes": [node]})
        for slot, node in usage.items():
            self.apply("Instance", name, f"dp-{node}", spec={"deviceUsage": {slot: node}})
        self.finalize("Instance", name, nodes)
        return created

    def broker(self, plural, name, owner, labels, spec):
        labels = {f"akri.sh/{key}": value for key, value in labels.items()}
        metadata = {
            "name": name,
            "labels": {"app": name, "controller": "akri.sh", **labels},
            "ownerReferences": owned_by(owner, blockOwnerDeletion=True),
        }
        return self.api.create(plural, self.namespace, {"metadata": metadata, "spec": spec})
