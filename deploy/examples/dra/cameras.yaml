# Three cameras, given out through DRA, and a Pod that asks for one in the back zone.
# It needs Kubernetes 1.34 and a container runtime with CDI. Apply it in the namespace default.
# So that it runs anywhere, /dev/null stands in for each camera. A real one has tcp: HOST:554.
apiVersion: akri.sh/v0
kind: Configuration
metadata:
  name: cameras
spec:
  allocation: DRA
  capacity: 1
  discoveryHandler:
    name: static
    discoveryDetails: |
      devices:
      - id: gate
        path: /dev/null
        labels: {zone: front}
        properties: {STREAM: "rtsp://192.0.2.11/live"}
      - id: yard
        path: /dev/null
        labels: {zone: back}
        properties: {STREAM: "rtsp://192.0.2.12/live"}
      - id: hall
        path: /dev/null
        properties: {STREAM: "rtsp://192.0.2.13/live"}
---
apiVersion: resource.k8s.io/v1
kind: ResourceClaimTemplate
metadata:
  name: back-camera
spec:
  spec:
    devices:
      requests:
      - name: camera
        exactly:
          deviceClassName: cameras.default.devices.vigla
          selectors:
          - cel:
              expression: >-
                has(device.attributes["devices.vigla"].zone) &&
                device.attributes["devices.vigla"].zone == "back"
---
apiVersion: v1
kind: Pod
metadata:
  name: viewer
spec:
  resourceClaims:
  - name: camera
    resourceClaimTemplateName: back-camera
  containers:
  - name: main
    image: busybox:1.37
    command: [sh, -c, 'echo "watching $STREAM"; exec sleep inf']
    resources:
      claims:
      - name: camera
