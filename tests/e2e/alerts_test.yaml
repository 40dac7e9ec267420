# For `promtool test rules`.
rule_files: [../../deploy/alerts.yaml]
tests:
- name: a standby alone is no leader
  interval: 1m
  input_series:
  - {series: 'vigla_leader{instance="a"}', values: "1x5 0x20"}
  - {series: 'vigla_leader{instance="b"}', values: "0x25"}
  alert_rule_test:
  - {eval_time: 9m, alertname: ViglaNoLeader, exp_alerts: []}
  - eval_time: 12m
    alertname: ViglaNoLeader
    exp_alerts:
    - exp_labels: {severity: critical}
      exp_annotations:
        summary: No Vigla controller leads, so conditions and brokers stand still.
- name: a missing device alerts without an Instance, and having none at all does not
  interval: 1m
  input_series:
  - series: 'vigla_configurations{namespace="lab",configuration="cam",condition="DevicesFound",status="False",reason="DeviceMissing"}'
    values: "1x10"
  - series: 'vigla_configurations{namespace="lab",configuration="usb",condition="DevicesFound",status="False",reason="NoDevices"}'
    values: "1x10"
  alert_rule_test:
  - {eval_time: 4m, alertname: ViglaDevicesMissing, exp_alerts: []}
  - eval_time: 6m
    alertname: ViglaDevicesMissing
    exp_alerts:
    - exp_labels: {severity: warning, namespace: lab, configuration: cam}
      exp_annotations:
        summary: Devices that should be there are missing. See kubectl vigla why -n lab cam.
- name: a device that changes its fault stays not Ready
  interval: 1m
  input_series:
  - series: 'vigla_instances{namespace="lab",configuration="cam",condition="Ready",status="False",reason="ProbeFailed"}'
    values: "1x5 stale"
  - series: 'vigla_instances{namespace="lab",configuration="cam",condition="Ready",status="False",reason="BrokerNotReady"}'
    values: "_x6 1x10"
  alert_rule_test:
  - {eval_time: 9m, alertname: ViglaInstancesNotReady, exp_alerts: []}
  - eval_time: 11m
    alertname: ViglaInstancesNotReady
    exp_alerts:
    - exp_labels: {severity: warning, namespace: lab, configuration: cam}
      exp_annotations:
        summary: "Instances that are not Ready: 1. See kubectl vigla tree -n lab cam --unready."
- name: only the daemon that is not ready
  interval: 1m
  input_series:
  - series: 'vigla_ready{instance="a"}'
    values: "0x15"
  - series: 'vigla_ready{instance="b"}'
    values: "1x15"
  alert_rule_test:
  - {eval_time: 9m, alertname: ViglaNotReady, exp_alerts: []}
  - eval_time: 11m
    alertname: ViglaNotReady
    exp_alerts:
    - exp_labels: {severity: warning, instance: a}
      exp_annotations:
        summary: "a is not ready; its /readyz says why."
- name: only lost agents count
  interval: 1m
  input_series:
  - series: 'vigla_agents{state="Lost"}'
    values: "0x9 2x10"
  - series: 'vigla_agents{state="Available"}'
    values: "5x20"
  alert_rule_test:
  - {eval_time: 14m, alertname: ViglaAgentsLost, exp_alerts: []}
  - eval_time: 16m
    alertname: ViglaAgentsLost
    exp_alerts:
    - exp_labels: {severity: warning}
      exp_annotations:
        summary: "Lost agents: 2. See kubectl vigla nodes."
- name: discovery that does not start
  interval: 1m
  input_series:
  - series: 'vigla_configurations{namespace="lab",configuration="cam",condition="Started",status="False",reason="NoAgent"}'
    values: "1x15"
  - series: 'vigla_configurations{namespace="lab",configuration="plc",condition="Started",status="True",reason="DiscoveryHandlerStarted"}'
    values: "1x15"
  alert_rule_test:
  - {eval_time: 9m, alertname: ViglaDiscoveryNotRunning, exp_alerts: []}
  - eval_time: 11m
    alertname: ViglaDiscoveryNotRunning
    exp_alerts:
    - exp_labels: {severity: warning, namespace: lab, configuration: cam, reason: NoAgent}
      exp_annotations:
        summary: "Configuration lab/cam looks for no devices: NoAgent."
- name: a lost device fires before its grace period ends
  interval: 1m
  input_series:
  - series: 'vigla_instances{namespace="lab",configuration="cam",condition="Healthy",status="Unknown",reason="GracePeriod"}'
    values: "_x3 1x4"
  - series: 'vigla_instances{namespace="lab",configuration="cam",condition="Healthy",status="True",reason="Discovered"}'
    values: "7x8"
  alert_rule_test:
  - {eval_time: 3m, alertname: ViglaDevicesLost, exp_alerts: []}
  - eval_time: 5m
    alertname: ViglaDevicesLost
    exp_alerts:
    - exp_labels: {severity: warning, namespace: lab, configuration: cam}
      exp_annotations:
        summary: "Devices of lab/cam that no node sees: 1."
- name: a probe that keeps failing
  interval: 1m
  input_series:
  - series: 'vigla_probes{namespace="lab",configuration="cam",instance="a",probe="rtsp",state="Failed"}'
    values: "1x20"
  - series: 'vigla_probes{namespace="lab",configuration="cam",instance="b",probe="rtsp",state="Succeeded"}'
    values: "1x20"
  alert_rule_test:
  - {eval_time: 14m, alertname: ViglaProbesFailing, exp_alerts: []}
  - eval_time: 16m
    alertname: ViglaProbesFailing
    exp_alerts:
    - exp_labels: {severity: info, namespace: lab, configuration: cam, instance: a, probe: rtsp, state: Failed}
      exp_annotations:
        summary: "Probe rtsp of lab/cam fails on a."
- name: refusals are errors, and lost races are not
  interval: 1m
  input_series:
  - series: 'vigla_api_requests_total{job="vigla",instance="a",code="200"}'
    values: "0+10x25"
  - series: 'vigla_api_requests_total{job="vigla",instance="a",code="403"}'
    values: "0+10x25"
  - series: 'vigla_api_requests_total{job="vigla",instance="b",code="200"}'
    values: "0+10x25"
  - series: 'vigla_api_requests_total{job="vigla",instance="b",code="409"}'
    values: "0+10x25"
  alert_rule_test:
  - {eval_time: 14m, alertname: ViglaApiErrors, exp_alerts: []}
  - eval_time: 20m
    alertname: ViglaApiErrors
    exp_alerts:
    - exp_labels: {severity: warning, job: vigla, instance: a}
      exp_annotations:
        summary: "More than a fifth of the API requests of a fail."
- name: a backlog that lasts, and not a burst at the start
  interval: 1m
  input_series:
  - series: 'vigla_workqueue_depth{instance="a",queue="instances"}'
    values: "600x20"
  - series: 'vigla_workqueue_depth{instance="b",queue="instances"}'
    values: "9000x3 0x17"
  alert_rule_test:
  - {eval_time: 2m, alertname: ViglaQueueBacklog, exp_alerts: []}
  - eval_time: 16m
    alertname: ViglaQueueBacklog
    exp_alerts:
    - exp_labels: {severity: warning, instance: a, queue: instances}
      exp_annotations:
        summary: "a does not keep up with its instances."
