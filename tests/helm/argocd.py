"""Argo CD's own command, which runs health checks as its controller does."""

from tests.harness import binaries

PACKAGE = "argocd-cli=3.3.6"


def program():
    prefix = binaries.cache_directory() / PACKAGE.replace("=", "-")
    if not prefix.exists() and (conda := binaries.find_conda()):
        binaries.install_with_conda(conda, prefix, [PACKAGE])
    return prefix / "bin/argocd" if prefix.exists() else None
