# SPDX-License-Identifier: GPL-2.0-or-later
# Example rules for Prometheus, for a job named ibgw. The thresholds are starting points.
groups:
  - name: ibgw
    rules:
      - alert: IbgwDaemonDown
        expr: up{job="ibgw"} == 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "ibgwd does not answer. Traffic does not depend on it."
      - alert: IbgwModuleMissing
        expr: ibgw_up == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "The ibgw module is not loaded, or cannot be read."
      - alert: IbgwPortDown
        expr: ibgw_port_active{carrier!=""} == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "Port {{ $labels.port }} of {{ $labels.gateway }} is not active."
      - alert: IbgwPartitionNotJoined
        expr: ibgw_partition_joined == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.gateway }} is not in {{ $labels.pkey }}. Is a subnet manager running?"
      - alert: IbgwPeersUnusable
        expr: sum without (state) (ibgw_peers{state!~"active|standby"}) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} peers of {{ $labels.gateway }} are not active."
      - alert: IbgwPeerSilent
        expr: ibgw_peer_silent == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "Peer {{ $labels.address }} of {{ $labels.gateway }} does not answer connection requests."
      - alert: IbgwPauseStorm
        expr: increase(ibgw_priority_pause_storms_total[5m]) > 0
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.gateway }} dropped priority {{ $labels.priority }}: it stayed paused."
      - alert: IbgwMostlyPaused
        expr: rate(ibgw_priority_paused_seconds_total[5m]) > 0.5
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Priority {{ $labels.priority }} of {{ $labels.gateway }} is mostly paused."
      - alert: IbgwLosslessDrops
        expr: increase(ibgw_priority_drops_total[5m]) > 0 and ibgw_priority_lossless == 1
        labels: {severity: critical}
        annotations:
          summary: "Priority {{ $labels.priority }} of {{ $labels.gateway }} drops despite PFC."
      - alert: IbgwDrops
        expr: rate(ibgw_drops_total{reason!~"unsupported|no_group"}[5m]) > 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.gateway }} keeps dropping packets as {{ $labels.reason }}."
      - alert: IbgwRetransmissions
        expr: >
          (rate(ibgw_port_rx_retransmissions_total[5m]) + rate(ibgw_port_tx_retransmissions_total[5m]))
          / (rate(ibgw_port_rx_packets_total[5m]) + rate(ibgw_port_tx_packets_total[5m])) > 0.01
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Over 1% of the packets on port {{ $labels.port }} of {{ $labels.gateway }} are resent."
      - alert: IbgwSlow
        expr: histogram_quantile(0.99, rate(ibgw_latency_seconds_bucket[5m])) > 0.01
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "1% of packets {{ $labels.direction }} spend over 10 ms in {{ $labels.gateway }}."
      - alert: IbgwFlowTableFull
        expr: ibgw_flows / ibgw_max_flows > 0.9
        for: 5m
        labels: {severity: info}
        annotations:
          summary: "{{ $labels.gateway }} will soon miss flows. Their traffic is not affected."
