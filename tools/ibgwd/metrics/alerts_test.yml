# SPDX-License-Identifier: GPL-2.0-or-later
# For `promtool test rules`. The series are written for the test: the bad must fire, and not the good.
rule_files: [alerts.yml]
tests:
  - interval: 1m
    input_series:
      - series: up{job="ibgw", instance="bad"}
        values: 0x15
      - series: up{job="ibgw", instance="good"}
        values: 1x15
      - series: up{job="other"}
        values: 0x15
    alert_rule_test:
      - alertname: IbgwDaemonDown
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: warning, job: ibgw, instance: bad}
            exp_annotations:
              summary: "ibgwd does not answer. Traffic does not depend on it."
  - interval: 1m
    input_series:
      - series: ibgw_up{instance="bad"}
        values: 0x15
      - series: ibgw_up{instance="good"}
        values: 1x15
    alert_rule_test:
      - alertname: IbgwModuleMissing
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: critical, instance: bad}
            exp_annotations:
              summary: "The ibgw module is not loaded, or cannot be read."
  - interval: 1m
    input_series:
      - series: ibgw_port_active{gateway="bad", port="1", carrier="eth1"}
        values: 0x15
      - series: ibgw_port_active{gateway="good", port="1", carrier="eth1"}
        values: 1x15
      - series: ibgw_port_active{gateway="good", port="9"}
        values: 0x15
    alert_rule_test:
      - alertname: IbgwPortDown
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: critical, gateway: bad, port: "1", carrier: eth1}
            exp_annotations:
              summary: "Port 1 of bad is not active."
  - interval: 1m
    input_series:
      - series: ibgw_partition_joined{gateway="bad", pkey="0x8001"}
        values: 0x15
      - series: ibgw_partition_joined{gateway="good", pkey="0x8001"}
        values: 1x15
    alert_rule_test:
      - alertname: IbgwPartitionNotJoined
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: critical, gateway: bad, pkey: "0x8001"}
            exp_annotations:
              summary: "bad is not in 0x8001. Is a subnet manager running?"
  - interval: 1m
    input_series:
      - series: ibgw_peers{gateway="bad", state="init"}
        values: 2x15
      - series: ibgw_peers{gateway="good", state="init"}
        values: 0x15
      - series: ibgw_peers{gateway="good", state="standby"}
        values: 5x15
    alert_rule_test:
      - alertname: IbgwPeersUnusable
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: warning, gateway: bad}
            exp_annotations:
              summary: "2 peers of bad are not active."
  - interval: 1m
    input_series:
      - series: ibgw_priority_pause_storms_total{gateway="bad", priority="3"}
        values: 0x12 1x2
      - series: ibgw_priority_pause_storms_total{gateway="good", priority="3"}
        values: 1x15
    alert_rule_test:
      - alertname: IbgwPauseStorm
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: critical, gateway: bad, priority: "3"}
            exp_annotations:
              summary: "bad dropped priority 3: it stayed paused."
  - interval: 1m
    input_series:
      - series: ibgw_priority_paused_seconds_total{gateway="bad", priority="3"}
        values: 0+40x15
      - series: ibgw_priority_paused_seconds_total{gateway="good", priority="3"}
        values: 0+20x15
    alert_rule_test:
      - alertname: IbgwMostlyPaused
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: warning, gateway: bad, priority: "3"}
            exp_annotations:
              summary: "Priority 3 of bad is mostly paused."
  - interval: 1m
    input_series:
      - series: ibgw_priority_drops_total{gateway="bad", priority="3"}
        values: 0+1x15
      - series: ibgw_priority_drops_total{gateway="good", priority="3"}
        values: 0+1x15
      - series: ibgw_priority_lossless{gateway="bad", priority="3"}
        values: 1x15
      - series: ibgw_priority_lossless{gateway="good", priority="3"}
        values: 0x15
    alert_rule_test:
      - alertname: IbgwLosslessDrops
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: critical, gateway: bad, priority: "3"}
            exp_annotations:
              summary: "Priority 3 of bad drops despite PFC."
  - interval: 1m
    input_series:
      - series: ibgw_drops_total{gateway="bad", reason="bad_icrc"}
        values: 0+90x15
      - series: ibgw_drops_total{gateway="good", reason="bad_icrc"}
        values: 0+30x15
      - series: ibgw_drops_total{gateway="good", reason="unsupported"}
        values: 0+90x15
    alert_rule_test:
      - alertname: IbgwDrops
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: warning, gateway: bad, reason: bad_icrc}
            exp_annotations:
              summary: "bad keeps dropping packets as bad_icrc."
  - interval: 1m
    input_series:
      - series: ibgw_port_rx_retransmissions_total{gateway="bad", port="1"}
        values: 0+15x15
      - series: ibgw_port_rx_retransmissions_total{gateway="good", port="1"}
        values: 0+5x15
      - series: ibgw_port_tx_retransmissions_total{gateway="bad", port="1"}
        values: 0+15x15
      - series: ibgw_port_tx_retransmissions_total{gateway="good", port="1"}
        values: 0+5x15
      - series: ibgw_port_rx_packets_total{gateway="bad", port="1"}
        values: 0+1000x15
      - series: ibgw_port_rx_packets_total{gateway="good", port="1"}
        values: 0+1000x15
      - series: ibgw_port_tx_packets_total{gateway="bad", port="1"}
        values: 0+1000x15
      - series: ibgw_port_tx_packets_total{gateway="good", port="1"}
        values: 0+1000x15
    alert_rule_test:
      - alertname: IbgwRetransmissions
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: warning, gateway: bad, port: "1"}
            exp_annotations:
              summary: "Over 1% of the packets on port 1 of bad are resent."
  - interval: 1m
    input_series:
      - series: ibgw_latency_seconds_bucket{gateway="bad", direction="to_ib", le="0.01"}
        values: 0+90x15
      - series: ibgw_latency_seconds_bucket{gateway="good", direction="to_ib", le="0.01"}
        values: 0+100x15
      - series: ibgw_latency_seconds_bucket{gateway="bad", direction="to_ib", le="0.1"}
        values: 0+100x15
      - series: ibgw_latency_seconds_bucket{gateway="good", direction="to_ib", le="0.1"}
        values: 0+100x15
      - series: ibgw_latency_seconds_bucket{gateway="bad", direction="to_ib", le="+Inf"}
        values: 0+100x15
      - series: ibgw_latency_seconds_bucket{gateway="good", direction="to_ib", le="+Inf"}
        values: 0+100x15
    alert_rule_test:
      - alertname: IbgwSlow
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: warning, gateway: bad, direction: to_ib}
            exp_annotations:
              summary: "1% of packets to_ib spend over 10 ms in bad."
  - interval: 1m
    input_series:
      - series: ibgw_flows{gateway="bad"}
        values: 95x15
      - series: ibgw_flows{gateway="good"}
        values: 85x15
      - series: ibgw_max_flows{gateway="bad"}
        values: 100x15
      - series: ibgw_max_flows{gateway="good"}
        values: 100x15
    alert_rule_test:
      - alertname: IbgwFlowTableFull
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: info, gateway: bad}
            exp_annotations:
              summary: "bad will soon miss flows. Their traffic is not affected."
  - interval: 1m
    input_series:
      - series: ibgw_peer_silent{gateway="gw", address="198.51.100.2", vlan="0"}
        values: 1x15
      - series: ibgw_peer_silent{gateway="gw", address="198.51.100.3", vlan="0"}
        values: 1x5 0x10
    alert_rule_test:
      - alertname: IbgwPeerSilent
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: critical, gateway: gw, address: 198.51.100.2, vlan: "0"}
            exp_annotations:
              summary: "Peer 198.51.100.2 of gw does not answer connection requests."
