apiVersion: v2
name: vigla
description: Finds the devices next to your nodes, runs brokers for them, and says whether each works
type: application
version: 0.1.0-dev
appVersion: 0.1.0-dev
kubeVersion: ">=1.30.0-0"
keywords: [devices, edge, iot, udev, onvif, opcua, akri]
