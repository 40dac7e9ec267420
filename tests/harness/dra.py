"""ResourceClaims, and Pods that use them."""

from tests.harness.devices import pod_spec
from tests.harness.lab import name_of

DRIVER = "devices.vigla"
ATTRIBUTES = f'device.attributes["{DRIVER}"]'


def claim_spec(lab, selector=None, of="cam"):
    request = {"deviceClassName": f"{of}.{lab.namespace}.{DRIVER}"}
    if selector:
        request["selectors"] = [{"cel": {"expression": selector}}]
    return {"devices": {"requests": [{"name": "device", "exactly": request}]}}


def claiming_pod_spec(lab, name="wish", selector=None, of="cam", as_choice=False, **options):
    """Creates the template that it needs."""
    template = {"metadata": {"name": name}, "spec": {"spec": claim_spec(lab, selector, of)}}
    if as_choice:
        (request,) = template["spec"]["spec"]["devices"]["requests"]
        request["firstAvailable"] = [{"name": "first", **request.pop("exactly")}]
    lab.api.create("resourceclaimtemplates", lab.namespace, template)
    spec = pod_spec("", **options)
    spec["containers"][0]["resources"] = {"claims": [{"name": "device", "request": "device"}]}
    return {**spec, "resourceClaims": [{"name": "device", "resourceClaimTemplateName": name}]}


def slices(lab):
    everything = lab.api.list("resourceslices", None)
    prefix = f"{lab.namespace}/"
    return [item for item in everything if item["spec"]["pool"]["name"].startswith(prefix)]


def classes(lab):
    names = map(name_of, lab.api.list("deviceclasses", None))
    return [name for name in names if name.endswith(f".{lab.namespace}.{DRIVER}")]


def offered_slots(lab):
    return [device["name"] for item in slices(lab) for device in item["spec"]["devices"]]


def offering_nodes(lab):
    terms = [item["spec"]["nodeSelector"]["nodeSelectorTerms"][0] for item in slices(lab)]
    return sorted({node for term in terms for (rule,) in term.values() for node in rule["values"]})
