"""A fault is a function that sets it up in a Scene, and what the user must then be told."""

import dataclasses

FAULTS = []


@dataclasses.dataclass
class Fault:
    set_up: object  # it may return a function that breaks things once the Instance is Ready
    plural: str
    reason: str
    parts: tuple

    @property
    def name(self):
        return self.set_up.__name__


def shows_on(plural, reason, *parts):
    def add(set_up):
        FAULTS.append(Fault(set_up, plural, reason, parts))
        return set_up

    return add


def on_configuration(reason, *parts):
    return shows_on("configurations", reason, *parts)


def on_instance(reason, *parts):
    return shows_on("instances", reason, *parts)
