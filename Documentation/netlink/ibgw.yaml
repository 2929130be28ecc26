# SPDX-License-Identifier: GPL-2.0-or-later WITH Linux-syscall-note

# After a change, `make ynl` regenerates the UAPI header and the module's policies.

name: ibgw
protocol: genetlink-legacy
uapi-header: linux/ibgw.h
doc: |
  Configures and inspects gateways between InfiniBand and RoCEv2, in the
  caller's network namespace. A refusal carries its reason as an extended
  acknowledgment. Numbers are only ever added, and readers should skip
  attributes that they do not know.

  Root in a user namespace may not configure a gateway, because that registers an
  RDMA device for the whole machine.

  A limit that is under `checks` is the policy's. The module checks the others
  itself, so that it can explain a refusal.

  An uplink is made and changed through rtnetlink, as the root qdisc of kind
  "ibgw". Its TCA_OPTIONS nest takes these attributes of the set below:
  ifindex (the gateway to join), rate, pause-mode, and without a gateway, size.

definitions:
  - name: port-state
    type: enum
    entries: [disabled, down, init, armed, active]
  - name: peer-state
    type: enum
    entries: [down, init, armed, offline, joining, active, excluded, standby, waiting]
  - name: speed
    type: enum
    entries: [any, edr, hdr, ndr, xdr]
  - name: origin
    type: enum
    entries: [added, learned]
  - name: pause-mode
    type: enum
    entries: [pfc, pause]
  - name: trust
    type: enum
    entries: [dscp, pcp]
  - name: event-type
    type: enum
    entries: [pause-storm, pause-restored, vl-stalled, vl-restored, port-changed, peer-added,
              peer-changed, peer-removed, subnet-up, subnet-down, relay-ib-rdma, relay-too-large,
              relay-discards, relay-malformed, relay-atomic, peer-no-answer, peer-silence-ended]
  - name: membership
    type: enum
    entries: [none, limited, full]
  - name: role
    type: enum
    entries: [standby, owner]
  - name: direction
    type: enum
    entries: [to-roce, to-ib]
  - name: relay-state
    type: enum
    entries: [absent, down, no-ipoib, active]
  - name: service-helper
    type: enum
    entries: [none, nvme, nfs, rping]
  - name: incident-type
    type: enum
    entries: [rocev1, unknown-source, unknown-destination, unresolved, contested]
  # netlink/family.c asserts that these are the limits of the module's own tables.
  - {name: nl-max-domain, type: const, scope: kernel, value: 4095}
  - {name: nl-max-id, type: const, scope: kernel, value: 32767}
  - {name: nl-max-carrier-port, type: const, scope: kernel, value: 8}
  - {name: nl-max-limit, type: const, scope: kernel, value: 16000}
  - {name: nl-max-connections, type: const, scope: kernel, value: 16384}
  - {name: nl-max-priority, type: const, scope: kernel, value: 7}
  - {name: nl-max-share, type: const, scope: kernel, value: 16}

attribute-sets:
  - name: counter
    attributes:
      - {name: name, type: string}
      - {name: value, type: u64}
      - {name: pad, type: pad}
  - name: range
    attributes:
      - {name: first, type: u16, checks: {min: 1}, doc: A port of rdma_cm.}
      - {name: last, type: u16, checks: {min: 1}}
      - {name: helper, type: u8, enum: service-helper}
  - name: relayed
    attributes:
      - {name: vlan, type: u16}
      - {name: state, type: u8, enum: relay-state}
      - {name: ipoib, type: string, doc: Absent if the partition has no IPoIB interface.}
      - {name: connections, type: u32}
  - name: ibgw
    attributes:
      - {name: pad, type: pad}
      - {name: ifindex, type: u32, doc: The gateway's interface.}
      - {name: name, type: string, checks: {max-len: 15}, doc: The name of that interface.}
      - {name: domain, type: u32, checks: {max: nl-max-domain}, doc: Goes into the peers' GUIDs.}
      - {name: guid, type: u64, display-hint: hex}
      - {name: lid, type: u16, doc: Zero until a subnet manager gives one.}
      - {name: sm-lid, type: u16}
      - name: hca
        type: string
        checks: {max-len: 63}
        doc: The local RDMA device. Absent once that is removed.
      - {name: peers, type: u32, doc: How many the gateway has.}
      - {name: hosts, type: u32, doc: How many the gateway has learned.}
      - {name: port, type: u32, doc: Ports 1 to 8 take carriers; port 9 leads to the local HCA.}
      - {name: port-state, type: u8, enum: port-state}
      - {name: carrier-ifindex, type: u32}
      - {name: carrier, type: string}
      - name: address
        type: binary
        multi-attr: true
        checks: {min-len: 4, max-len: 16}
        doc: An IPv4 address in 4 bytes, or an IPv6 address in 16. Only a host has several.
      - {name: mtu, type: u32, doc: "InfiniBand's MTU in bytes: 256, 512, 1024, 2048 or 4096."}
      - {name: peer-state, type: u8, enum: peer-state}
      - {name: mac, type: binary, display-hint: mac, doc: Stands for a host on Ethernet.}
      - {name: pkey, type: u16, display-hint: hex, doc: Its membership bit means nothing.}
      - {name: sl, type: u8, doc: "To a priority, 255 gives the SL of each host's path record."}
      - {name: counter, type: nest, nested-attributes: counter, multi-attr: true}
      - {name: drop, type: nest, nested-attributes: counter, multi-attr: true}
      - {name: packet, type: binary, doc: From the LRH to the ICRC.}
      - {name: time, type: u64, doc: Nanoseconds since 1970.}
      - {name: outgoing, type: flag, doc: The packet left the gateway.}
      - {name: lost, type: u64, doc: Packets so far that did not fit in the socket.}
      - {name: speed, type: u32, enum: speed, doc: "What ports report. It limits nothing."}
      - {name: groups, type: u32, doc: The multicast groups joined beside the broadcast group.}
      - {name: origin, type: u8, enum: origin}
      - {name: prefix-len, type: u32, checks: {max: 128}}
      - {name: limit, type: u32, doc: Of a prefix's peers or a relay's connections.}
      - name: age
        type: u32
        doc: >-
          Seconds of silence after which a learned peer must answer a probe, or a flow is old.
          From 1 to 86400.
      - {name: rate, type: u64, doc: A limit in bit/s. Zero removes it; absent if there is none.}
      - {name: line-rate, type: u64, doc: "An uplink's speed in bit/s, by which pauses are timed."}
      - {name: uplink-ifindex, type: u32}
      - {name: uplink, type: string}
      - {name: pause-mode, type: u32, enum: pause-mode}
      - {name: offloaded, type: u8, doc: 1 if the NIC's own PFC is in use.}
      - {name: paused, type: u8, doc: A bit for each priority that the far end has paused.}
      - {name: storming, type: u8, doc: A bit for each priority that the watchdog drops.}
      - {name: pauses-received, type: u64}
      - {name: trust, type: u32, enum: trust}
      - {name: storm-ms, type: u32, doc: At most 60000. Zero turns this watchdog off.}
      - {name: stall-ms, type: u32, doc: From 600 to 60000. Zero turns this watchdog off.}
      - {name: priority, type: u32, checks: {max: nl-max-priority}}
      - {name: dscp, type: u8, doc: What a priority's packets get on their way to Ethernet.}
      - {name: pfc, type: u8, doc: 1 if the priority is lossless.}
      - {name: ecn-min, type: u32, doc: "Bytes, like the other depths. Setting zero derives it."}
      - {name: ecn-max, type: u32}
      - {name: ecn-percent, type: u32, checks: {max: 100}, doc: At ecn-max. Zero marks nothing.}
      - {name: xon, type: u32}
      - {name: xoff, type: u32}
      - {name: headroom, type: u32}
      - {name: size, type: u32, doc: The depth beyond which a priority's packets are dropped.}
      - {name: depth-to-ib, type: u32, doc: Of the deepest queue at present.}
      - {name: depth-to-eth, type: u32}
      - {name: event-type, type: u32, enum: event-type}
      - {name: vl, type: u8}
      - {name: enabled, type: u32, checks: {max: 1}}
      - {name: interval-us, type: u32, doc: "Setting zero derives it, like DCQCN's others."}
      - {name: alpha-us, type: u32}
      - {name: increase-us, type: u32}
      - {name: increase-bytes, type: u32}
      - {name: additive-step, type: u64, doc: In bit/s.}
      - {name: hyper-step, type: u64}
      - {name: least-rate, type: u64}
      - {name: gain, type: u32, doc: The reciprocal of DCQCN's g.}
      - {name: stages, type: u32}
      - name: flows
        type: u32
        doc: Telemetry's flow stats, or congestion control's QP pairs. Not the flow cache's flows.
      - {name: max-flows, type: u32, doc: At most 262144.}
      - {name: id, type: u32, checks: {min: 1, max: nl-max-id}, doc: Fixes a gateway's own GUIDs.}
      - {name: vlan, type: u32, checks: {max: 4094}, doc: "Zero, or none, is for untagged frames."}
      - {name: membership, type: u8, enum: membership, doc: Absent while it is unknown.}
      - {name: joined, type: u8, doc: 1 if the gateway port is in the broadcast group.}
      - {name: share, type: u32, checks: {min: 1, max: nl-max-share}}
      - {name: role, type: u32, enum: role}
      - {name: attached, type: u32, doc: How many of a share's virtual CAs are at this gateway.}
      - {name: active, type: u32, doc: How many of those are usable.}
      - name: as-set
        type: flag
        doc: Asks for values as they were set, with zero or nothing for those that are derived.
      - {name: sample, type: u32, doc: One packet in so many is timed. At most 1000000.}
      - {name: direction, type: u8, enum: direction}
      - {name: source, type: binary, doc: Like address.}
      - {name: destination, type: binary}
      - {name: qpn, type: u32, doc: At the destination.}
      - {name: packets, type: u64}
      - {name: bytes, type: u64, doc: Of payload.}
      - {name: naks, type: u64}
      - {name: retransmissions, type: u64}
      - {name: congestion-events, type: u64}
      - {name: idle-ms, type: u32}
      - {name: bucket, type: u64, multi-attr: true, doc: The packets in each of a histogram's.}
      - {name: bound-ns, type: u64, multi-attr: true, doc: The top of each bucket but the last.}
      - {name: sum-ns, type: u64}
      - {name: dscps, type: u64, doc: A bit for each DSCP that dcbnl has mapped to the priority.}
      - {name: default-priority, type: u8, doc: 1 if dcbnl has made it a default.}
      - {name: service, type: u16, multi-attr: true, checks: {min: 1}, doc: A port of rdma_cm.}
      - {name: message, type: u32, doc: The largest that a relay carries in one piece.}
      - {name: relay-state, type: u8, enum: relay-state}
      - {name: ipoib, type: string, doc: The IPoIB interface of a relay's port.}
      - {name: connections, type: u32, doc: Those of a relay in all its partitions.}
      - {name: stand-ins, type: u32, doc: How many proxy QPs a relay has for its peers' UD QPs.}
      - {name: used, type: u32, doc: Bytes of a relay's buffers in all its partitions.}
      - {name: messages, type: u32, doc: Those that a relay acknowledged and could not deliver.}
      - name: force
        type: flag
        doc: >-
          Remove a relay though it still holds messages, or add a peer though its address does not
          seem to be on Ethernet.
      - name: service-range
        type: nest
        nested-attributes: range
        multi-attr: true
        doc: A service that has several ports, or a helper. Any other is listed as `service`.
      - name: missing-helper
        type: nest
        nested-attributes: range
        multi-attr: true
        doc: A service with no helper, and the one for want of which a connection to it has failed.
      - name: relay-partition
        type: nest
        nested-attributes: relayed
        multi-attr: true
        doc: Each of the gateway's partitions, while the relay has its device.
      - {name: atomics, type: u8, doc: 1 if the relay's device carries out its peers' atomics.}
      - {name: staging, type: u32, doc: The part of `used` that is staging.}
      - {name: unanswered, type: u64, doc: Connection requests that a peer left unanswered for 8 s.}
      - {name: silent, type: u8, doc: 1 if the peer has answered none since the last of those.}
      - {name: token, type: u32, doc: "The caller's number for a probe, which its answer repeats."}
      - {name: local, type: flag, doc: A probe's source is one of this machine's addresses.}
      - {name: incident-type, type: u32, enum: incident-type}
      - {name: host-address, type: binary, doc: Of an incident's InfiniBand end. Like address.}
      - {name: claimant, type: u64, display-hint: hex, doc: The GUID that contests an address.}
      - {name: channels, type: u8, doc: How many channels the two ends of a port's link agree on.}
  # For the operations whose policies are narrower.
  - name: port-new
    subset-of: ibgw
    attributes:
      - {name: ifindex}
      - {name: port, checks: {min: 1, max: nl-max-carrier-port}}
      - {name: port-state}
      - {name: carrier-ifindex}
      - {name: carrier}
      - {name: hca}
      - {name: counter}
      - {name: speed}
      - {name: rate}
      - {name: channels}
      - {name: pad}
  - name: prefix-new
    subset-of: ibgw
    attributes:
      - {name: ifindex}
      - {name: address}
      - {name: prefix-len}
      - {name: mtu}
      - {name: limit, checks: {min: 1, max: nl-max-limit}}
      - {name: age, checks: {min: 1}}
      - {name: vlan}
      - {name: share}
  - name: relay-new
    subset-of: ibgw
    attributes:
      - {name: ifindex}
      - {name: hca}
      - {name: port}
      - {name: limit, checks: {min: 1, max: nl-max-connections}}
      - {name: size}
      - {name: service}
      - {name: message}
      - {name: service-range}
  - name: telemetry-set
    subset-of: ibgw
    attributes:
      - {name: ifindex}
      - {name: enabled}
      - {name: sample}
      - {name: max-flows}
      - {name: age, checks: {min: 1}}

operations:
  list:
    - name: gateway-new
      doc: Register an interface, and an RDMA device whose name adds _ib.
      attribute-set: ibgw
      flags: [admin-perm]
      do:
        request: {attributes: [name, domain, speed, id]}
    - name: gateway-del
      doc: Remove a gateway with all that it has.
      attribute-set: ibgw
      flags: [admin-perm]
      do:
        request: {attributes: [ifindex]}
    - name: gateway-get
      doc: Describe one gateway, or all. The GUID and LID are its switch's.
      attribute-set: ibgw
      do:
        request: &gateway {attributes: [ifindex, as-set]}
        reply: &gateway-reply
          attributes: [ifindex, name, domain, guid, lid, sm-lid, hca, peers, hosts, speed, groups,
                       id]
      dump:
        request: *gateway
        reply: *gateway-reply
    - name: port-new
      doc: Cable a port, by default the lowest free one, to a carrier.
      attribute-set: port-new
      flags: [admin-perm]
      do:
        request: {attributes: [ifindex, carrier-ifindex, speed, rate, port]}
        reply: &port-reply
          attributes: [port, port-state, carrier-ifindex, carrier, hca, speed, rate, counter,
                       channels]
    - name: port-del
      doc: Release a port's carrier.
      attribute-set: ibgw
      flags: [admin-perm]
      do:
        request: &port {attributes: [ifindex, port]}
    - name: port-get
      doc: List the ports that have a carrier or the HCA.
      attribute-set: ibgw
      dump:
        request: *gateway
        reply: *port-reply
    - name: peer-new
      doc: Give a RoCE host a virtual CA. Without an MTU, that follows the route to the host.
      attribute-set: ibgw
      flags: [admin-perm]
      do:
        request: {attributes: [ifindex, address, mtu, vlan, share, force]}
    - name: peer-del
      doc: Remove a peer.
      attribute-set: ibgw
      flags: [admin-perm]
      do:
        request: {attributes: [ifindex, address, vlan]}
    - name: peer-get
      doc: List the peers.
      attribute-set: ibgw
      dump:
        request: *gateway
        reply:
          attributes: [address, guid, lid, mtu, peer-state, origin, vlan, membership, share,
                       unanswered]
    - name: host-get
      doc: List the InfiniBand hosts that the gateway has learned.
      attribute-set: ibgw
      dump:
        request: *gateway
        reply: {attributes: [address, guid, lid, mtu, mac, pkey, sl, vlan]}
    - name: stats-get
      doc: Read the counters, and the drops by reason.
      attribute-set: ibgw
      do:
        request: *gateway
        reply: {attributes: [counter, drop]}
    - name: capture-start
      doc: Send each packet that crosses a port to this socket, until it closes.
      attribute-set: ibgw
      flags: [admin-perm]
      do:
        request: *port
    - name: capture-stop
      doc: End this socket's captures. Each sends capture-end after its last packet.
      attribute-set: ibgw
      flags: [admin-perm]
      do: {}
    - name: capture-packet
      doc: One captured packet, sent to the capturing socket alone.
      attribute-set: ibgw
      event: {attributes: [packet, time, outgoing, lost]}
    - name: capture-end
      doc: The capture was stopped, or its port was removed.
      attribute-set: ibgw
      event: {attributes: [lost]}
    - name: prefix-new
      doc: Learn peers on demand within a prefix.
      attribute-set: prefix-new
      flags: [admin-perm]
      do:
        request: {attributes: [ifindex, address, prefix-len, mtu, limit, age, vlan, share]}
    - name: prefix-del
      doc: Remove a prefix, and the peers learned in it.
      attribute-set: ibgw
      flags: [admin-perm]
      do:
        request: {attributes: [ifindex, address, prefix-len, vlan]}
    - name: prefix-get
      doc: List the prefixes. The peers in an IPv4 one have consecutive GUIDs, from this one.
      attribute-set: ibgw
      dump:
        request: *gateway
        reply: {attributes: [address, prefix-len, mtu, limit, age, peers, vlan, share, guid]}
    - name: port-set
      doc: Limit a port's link, in both directions.
      attribute-set: ibgw
      flags: [admin-perm]
      do:
        request: {attributes: [ifindex, port, rate]}
    - name: qos-set
      doc: Change the settings that all priorities share. Those left out stay.
      attribute-set: ibgw
      flags: [admin-perm]
      do:
        request: {attributes: [ifindex, trust, storm-ms, stall-ms]}
    - name: qos-get
      doc: Read them.
      attribute-set: ibgw
      do:
        request: *gateway
        reply: {attributes: [trust, storm-ms, stall-ms]}
    - name: priority-set
      doc: Change a priority's SL or thresholds. Those left out stay.
      attribute-set: ibgw
      flags: [admin-perm]
      do:
        request:
          attributes: [ifindex, priority, sl, ecn-min, ecn-max, ecn-percent, xon, xoff, headroom]
    - name: priority-get
      doc: List the eight priorities, with the thresholds in effect and their counters.
      attribute-set: ibgw
      dump:
        request: *gateway
        reply:
          attributes: [priority, sl, dscp, pfc, ecn-min, ecn-max, ecn-percent, xon, xoff, headroom,
                       size, depth-to-ib, depth-to-eth, counter, dscps, default-priority]
    - name: uplink-get
      doc: List a gateway's uplinks, or without one every interface that has the qdisc.
      attribute-set: ibgw
      dump:
        request: *gateway
        reply:
          attributes: [uplink-ifindex, uplink, ifindex, name, pause-mode, size, rate, line-rate,
                       offloaded, paused, storming, pauses-received]
    - name: event
      doc: A watchdog has begun or ceased to drop, or a port, a peer or the subnet has changed.
      attribute-set: ibgw
      mcgrp: events
      event:
        attributes: [event-type, time, ifindex, name, uplink-ifindex, uplink, priority, port, vl,
                     port-state, address, vlan, peer-state, source, destination, messages]
    - name: congestion-set
      doc: Change congestion control. Those left out stay. The rate is what the others scale with.
      attribute-set: ibgw
      flags: [admin-perm]
      do:
        request:
          attributes: [ifindex, enabled, rate, interval-us, alpha-us, increase-us, increase-bytes,
                       additive-step, hyper-step, least-rate, gain, stages, max-flows, age]
    - name: congestion-get
      doc: Read the values in effect.
      attribute-set: ibgw
      do:
        request: *gateway
        reply:
          attributes: [enabled, rate, interval-us, alpha-us, increase-us, increase-bytes,
                       additive-step, hyper-step, least-rate, gain, stages, flows, max-flows, age]
    - name: partition-new
      doc: Join a partition to a VLAN. A new gateway has the default one, untagged.
      attribute-set: ibgw
      flags: [admin-perm]
      do:
        request: &partition {attributes: [ifindex, pkey, vlan]}
    - name: partition-del
      doc: Remove the one that has the P_Key or the VLAN, with its peers, prefixes and hosts.
      attribute-set: ibgw
      flags: [admin-perm]
      do:
        request: *partition
    - name: partition-get
      doc: List the partitions. The GUID and the membership are the gateway port's.
      attribute-set: ibgw
      dump:
        request: *gateway
        reply: {attributes: [pkey, vlan, guid, membership, joined]}
    - name: share-set
      doc: Make the gateway a share's owner, or its standby, which it is at first.
      attribute-set: ibgw
      flags: [admin-perm]
      do:
        request: {attributes: [ifindex, share, role]}
    - name: share-get
      doc: List the shares that are owned or have peers.
      attribute-set: ibgw
      dump:
        request: *gateway
        reply: {attributes: [share, role, peers, attached, active]}
    - name: telemetry-set
      doc: Change how flows are counted and packets timed. Those left out stay.
      attribute-set: telemetry-set
      flags: [admin-perm]
      do:
        request: {attributes: [ifindex, enabled, sample, max-flows, age]}
    - name: telemetry-get
      doc: Read those settings.
      attribute-set: ibgw
      do:
        request: *gateway
        reply: {attributes: [enabled, sample, flows, max-flows, age]}
    - name: flow-get
      doc: List the flows. One that lasts throughout the dump is in it exactly once.
      attribute-set: ibgw
      dump:
        request: *gateway
        reply:
          attributes: [direction, source, destination, vlan, qpn, priority, packets, bytes, naks,
                       retransmissions, congestion-events, idle-ms]
    - name: latency-get
      doc: For each direction, a histogram of the time that sampled packets spent in the gateway.
      attribute-set: ibgw
      dump:
        request: *gateway
        reply: {attributes: [direction, packets, sum-ns, bucket, bound-ns]}
    - name: relay-new
      doc: |
        Attach a gateway without ports to a port of the RDMA device `hca`. The limit is of
        connections, and the size of all buffers. Both apply to each partition. A service that is in
        use is the bad attribute.
      attribute-set: relay-new
      flags: [admin-perm]
      do:
        request: {attributes: [ifindex, hca, port, service, service-range, limit, message, size]}
    - name: relay-del
      doc: Close a relay's connections and remove it. After two seconds in which receivers have not
        taken all that it acknowledged, it gives EBUSY and stays.
      attribute-set: ibgw
      flags: [admin-perm]
      do:
        request: {attributes: [ifindex, force]}
    - name: relay-get
      doc: List a gateway's relay, if it has one.
      attribute-set: ibgw
      dump:
        request: *gateway
        reply:
          attributes: [hca, port, service, limit, message, size, relay-state, ipoib, connections,
                       stand-ins, groups, used, service-range, missing-helper, relay-partition,
                       atomics, staging]
    - name: shortcut-new
      doc: Let cached flows skip the IP layer between the gateway's links and an interface.
      attribute-set: ibgw
      flags: [admin-perm]
      do:
        request: {attributes: [ifindex, uplink-ifindex]}
    - name: shortcut-del
      doc: Send them through the stack again.
      attribute-set: ibgw
      flags: [admin-perm]
      do:
        request: {attributes: [ifindex, uplink-ifindex]}
    - name: shortcut-get
      doc: List the interfaces that have a gateway's shortcut.
      attribute-set: ibgw
      dump:
        request: *gateway
        reply: {attributes: [uplink-ifindex, uplink]}
    - name: unanswered-get
      doc: |
        List the peers, and the addresses of prefixes, that have left connection requests
        unanswered. The source is the host that sent the last one, and the age says when.
      attribute-set: ibgw
      dump:
        request: *gateway
        reply: {attributes: [address, vlan, unanswered, silent, source, age]}
    - name: probe-send
      doc: |
        Send a peer or a host a connection request that it will reject. Toward RoCE it goes as if
        the source had sent it, and its transaction ID is the socket's port ID and the token. Toward
        InfiniBand it leaves from the peer that is the source, or else from the gateway port.
      attribute-set: ibgw
      flags: [admin-perm]
      do:
        request:
          attributes: [ifindex, vlan, direction, source, destination, priority, token, local]
        reply: {attributes: [token, time, port]}
    - name: probe-answer
      doc: A probe's rejection has reached the gateway. Sent to the socket that asked, alone.
      attribute-set: ibgw
      event: {attributes: [token, time, priority]}
    - name: incident-get
      doc: |
        List the addresses whose packets have lately shown a mistake in the network's set-up. The
        age is the time since the first packet. The GUID is that of a contested address's owner.
      attribute-set: ibgw
      dump:
        request: *gateway
        reply:
          attributes: [incident-type, address, vlan, host-address, guid, claimant, packets, age,
                       idle-ms]

mcast-groups:
  list:
    - name: events
