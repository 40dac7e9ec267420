"""What a release offers or has stored is a set of short lines. A later one may only add to it."""

import json

# The members that tell one row of a list from the others.
ROW_KEYS = ("type", "node", "name", "configuration")


def assert_kept(before, after):
    assert before, "nothing was found to compare"
    lost = sorted(before - after)
    assert not lost, "no longer so:\n  " + "\n  ".join(lost)


def walk(value, path, row_keys):
    """Each value with its path, which does not depend on the order of lists."""
    yield path, value
    if isinstance(value, dict):
        for key, member in value.items():
            yield from walk(member, f"{path}.{key}", row_keys)
    elif isinstance(value, list):
        for row in value:
            names = [str(row[key]) for key in row_keys if isinstance(row, dict) and key in row]
            yield from walk(row, f"{path}[{' '.join(names)}]", row_keys)


def values(name, document):
    return {
        f"{path} = {json.dumps(value)}"
        for path, value in walk(document, name, ROW_KEYS)
        if not isinstance(value, dict | list)
    }


def keys(name, document):
    """With their types. A null has none, since it may become known."""
    found = set()
    for path, value in walk(document, name, ["type"]):
        found.add(path)
        if value is not None:
            found.add(f"{path} is a {type(value).__name__}")
    return found
