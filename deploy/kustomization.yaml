# The manifests are in base/, because an overlay cannot build on a folder that holds it.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
- base
