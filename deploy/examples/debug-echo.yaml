# A made-up camera that every node sees, with two brokers and a Service.
# The agents need --enable-debug-echo.
apiVersion: akri.sh/v0
kind: Configuration
metadata:
  name: camera
spec:
  discoveryHandler:
    name: debugEcho
    discoveryDetails: |
      descriptions: [loading-dock]
  capacity: 2
  brokerSpec:
    brokerPodSpec:
      containers:
      - name: broker
        image: busybox:1.37
        command: [sleep, infinity]
        resources:
          limits:
            "{{PLACEHOLDER}}": "1"
  instanceServiceSpec:
    ports:
    - name: video
      port: 8554
