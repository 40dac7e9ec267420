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
- name: a device that changes its fault stays not Ready
  interval: 1m
  input_series:
  - series: 'vigla_instances{namespace="lab",configuration="cam",condition="Ready",status="False",reason="ProbeFailed"}'
    values: "1x5 stale"
  - series: 'vigla_instances{namespace="lab",configuration="cam",condition="Ready",status="False",reason="BrokerNotReady"}'
    values: "_x6 1x10"
  alert_rule_test:
  - eval_time: 11m
    alertname: ViglaInstancesNotReady
    exp_alerts:
    - exp_labels: {severity: warning, namespace: lab, configuration: cam}
      exp_annotations:
        summary: "Instances that are not Ready: 1. See kubectl vigla tree -n lab cam --unready."
