"""Fetches what the tests need, since their sandbox has no network."""

from tests.harness import helm
from tests.helm import argocd, registry

for major in helm.VERSIONS:
    helm.locate(major)
registry.program()
argocd.program()
