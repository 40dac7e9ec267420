"""What a build offers, read from its own programs and its own tree."""

import re

import yaml

from tests.upgrade.releases import PROGRAMS

PRODUCT_FOLDERS = ("agent", "cli", "common", "controller")


def find(pattern, text):
    return set(re.findall(pattern, text, re.MULTILINE))


def flags(build):
    """With their letters and environment variables, and the plugin's commands."""
    commands = find(r"^  ([a-z][a-z-]*)\b", build.run("kubectl-vigla", "--help"))
    calls = [[name] for name in PROGRAMS] + [["kubectl-vigla", command] for command in commands]
    found = set()
    for call in calls:
        text = build.run(*call, "--help")
        words = find(r"^  (--[\w-]+)", text) | find(r"^  (--[\w-]+, -\w)", text)
        words |= find(r"\b[A-Z]+(?:_[A-Z]+)+\b", text)
        found |= {" ".join([*call, word]) for word in words}
    return found


def schema_fields(schema, path):
    yield f"{path} is of type {schema.get('type', 'any')}"
    for value in schema.get("enum", []):
        yield f"{path} may be {value}"
    if "default" in schema:
        yield f"{path} defaults to {schema['default']}"
    if schema.get("x-kubernetes-preserve-unknown-fields"):
        yield f"{path} takes any field"

    for name, member in schema.get("properties", {}).items():
        yield from schema_fields(member, f"{path}.{name}")
        if name not in schema.get("required", []):
            yield f"{path}.{name} is optional"
    for key in ("items", "additionalProperties"):
        if isinstance(schema.get(key), dict):
            yield from schema_fields(schema[key], f"{path}[]")


def crd_fields(build):
    """With short names and the columns of kubectl get."""
    found = set()
    for path in build.tree.glob("crds/*.yaml"):
        spec = yaml.safe_load(path.read_text())["spec"]
        for version in filter(lambda version: version["served"], spec["versions"]):
            kind = f"{spec['group']}/{version['name']} {spec['names']['kind']}"
            columns = version.get("additionalPrinterColumns", [])
            found |= set(schema_fields(version["schema"]["openAPIV3Schema"], kind))
            found |= {f"{kind} has the column {column['name']}" for column in columns}
            found |= {f"{kind} is also {name}" for name in spec["names"].get("shortNames", [])}
    return found


def sources(build):
    paths = [path for name in PRODUCT_FOLDERS for path in build.tree.glob(f"{name}/**/*.[ch]")]
    return "".join(path.read_text() for path in paths)


def strings(build, pattern):
    """Those that the sources spell out and a program holds: an unused macro does not count."""
    programs = b"".join((build.bin_directory / name).read_bytes() for name in PROGRAMS)
    spelt = find(f'"({pattern})"', sources(build))
    return {word for word in spelt if word.encode() + b"\0" in programs}


def reasons(build):
    """Of conditions, grace periods and Events, and the types of conditions."""
    manual = "".join(path.read_text() for path in build.tree.glob("docs/**/*.md"))
    tables = find(r"^\|(?:.*\|)? Reason \|.*\n(?:\|.*\n)+", manual)
    named = find(r"(?:`|^\| )(\w+)(?=`| \|)", "".join(tables))
    named |= find(r'^#define (?:REASON|CONDITION)_\w+ +"(\w+)"', sources(build))
    return named & strings(build, r"[A-Z][a-z]\w+")


def annotations(build):
    """And labels."""
    return strings(build, r"(?:vigla|akri\.sh)/[a-z-]+|\w+\.vigla/")


def metric_names(build):
    return strings(build, r"(?:vigla|akri|process)_[a-z_]+")


def alerts(build):
    return find(r"\balert: (\w+)", (build.tree / "deploy/alerts.yaml").read_text())


def make_targets(build):
    return find(r"^  ([\w-]+) ", build.make("help"))


def manifest_paths(build):
    paths = [*build.tree.glob("crds/**/*"), *build.tree.glob("deploy/**/*")]
    return {str(path.relative_to(build.tree)) for path in paths}


OFFERS = (
    flags,
    crd_fields,
    reasons,
    annotations,
    metric_names,
    alerts,
    make_targets,
    manifest_paths,
)
