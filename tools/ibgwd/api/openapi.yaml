# SPDX-License-Identifier: GPL-2.0-or-later
openapi: 3.0.3
info:
  title: ibgwd
  version: '1'
  license: {name: GPL-2.0-or-later}
  description: >
    The InfiniBand to RoCEv2 gateways of one network namespace. Objects have the keys of
    `ibgwctl -j`, and later releases may add more. Rates are bit/s, and bytes in a name that are not
    UTF-8 appear as \xNN. A change needs the token. So does reading, if ibgwd listens beyond loopback.
servers:
  - url: /
security: [{}, {token: []}]

paths:
  /metrics:
    get:
      operationId: getMetrics
      summary: Prometheus's text format.
      responses:
        '200':
          description: Success
          content:
            text/plain:
              schema: {type: string}
        default: {$ref: '#/components/responses/Error'}
  /openapi.yaml:
    get:
      operationId: getOpenapi
      summary: This file.
      responses:
        '200':
          description: Success
          content:
            application/yaml:
              schema: {type: object}
        default: {$ref: '#/components/responses/Error'}
  /v1:
    get:
      operationId: getRoutes
      summary: Each route's method and path.
      responses:
        '200':
          description: Success
          content:
            application/json:
              schema: {type: array, items: {type: string}}
        default: {$ref: '#/components/responses/Error'}
  /v1/config:
    get:
      operationId: getConfig
      summary: The whole configuration, as `ibgwctl save` prints it.
      description: During a PUT, it is the configuration from before that.
      responses:
        '200':
          description: Success
          content:
            application/yaml:
              schema: {$ref: '#/components/schemas/Config'}
        default: {$ref: '#/components/responses/Error'}
    put:
      operationId: putConfig
      summary: Makes the system match, or changes nothing, like `ibgwctl apply`.
      security: [{token: []}]
      parameters:
        - name: dry_run
          in: query
          description: Only report what would change.
          schema: {type: boolean, default: false}
      requestBody:
        required: true
        description: At most 1 MiB. What it leaves out is removed.
        content:
          application/yaml:
            schema: {$ref: '#/components/schemas/Config'}
          application/json:
            schema: {$ref: '#/components/schemas/Config'}
      responses:
        '200':
          description: Success
          content:
            application/json:
              schema: {$ref: '#/components/schemas/Applied'}
        default: {$ref: '#/components/responses/Error'}
  /v1/qdisc:
    get:
      operationId: listQdiscs
      summary: The interfaces that have ibgw's qdisc, uplinks too.
      responses:
        '200':
          description: Success
          content:
            application/json:
              schema: {type: array, items: {$ref: '#/components/schemas/Uplink'}}
        default: {$ref: '#/components/responses/Error'}
  /v1/gateway:
    get:
      operationId: listGateways
      summary: The gateways.
      responses:
        '200':
          description: Success
          content:
            application/json:
              schema: {type: array, items: {$ref: '#/components/schemas/Gateway'}}
        default: {$ref: '#/components/responses/Error'}
  /v1/gateway/{gateway}:
    parameters:
      - $ref: '#/components/parameters/gateway'
    get:
      operationId: getGateway
      summary: One gateway.
      responses:
        '200':
          description: Success
          content:
            application/json:
              schema: {$ref: '#/components/schemas/Gateway'}
        default: {$ref: '#/components/responses/Error'}
  /v1/gateway/{gateway}/port:
    parameters:
      - $ref: '#/components/parameters/gateway'
    get:
      operationId: listPort
      summary: The switch's ports. Port 9 leads to the gateway's own HCA.
      responses:
        '200':
          description: Success
          content:
            application/json:
              schema: {type: array, items: {$ref: '#/components/schemas/Port'}}
        default: {$ref: '#/components/responses/Error'}
  /v1/gateway/{gateway}/port-stats:
    parameters:
      - $ref: '#/components/parameters/gateway'
    get:
      operationId: listPortStats
      summary: Each port's counters.
      responses:
        '200':
          description: Success
          content:
            application/json:
              schema: {type: array, items: {$ref: '#/components/schemas/PortStats'}}
        default: {$ref: '#/components/responses/Error'}
  /v1/gateway/{gateway}/partition:
    parameters:
      - $ref: '#/components/parameters/gateway'
    get:
      operationId: listPartition
      summary: The partitions, and their VLANs.
      responses:
        '200':
          description: Success
          content:
            application/json:
              schema: {type: array, items: {$ref: '#/components/schemas/Partition'}}
        default: {$ref: '#/components/responses/Error'}
  /v1/gateway/{gateway}/peer:
    parameters:
      - $ref: '#/components/parameters/gateway'
    get:
      operationId: listPeer
      summary: The RoCE hosts that the subnet sees.
      responses:
        '200':
          description: Success
          content:
            application/json:
              schema: {type: array, items: {$ref: '#/components/schemas/Peer'}}
        default: {$ref: '#/components/responses/Error'}
    post:
      operationId: addPeer
      summary: Adds a peer.
      security: [{token: []}]
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: '#/components/schemas/NewPeer'}
      responses:
        '201':
          description: Added
          content:
            application/json:
              schema: {type: object}
        default: {$ref: '#/components/responses/Error'}
  /v1/gateway/{gateway}/peer/{address}:
    parameters:
      - $ref: '#/components/parameters/gateway'
      - $ref: '#/components/parameters/address'
      - $ref: '#/components/parameters/vlan'
    delete:
      operationId: deletePeer
      summary: Removes a peer.
      security: [{token: []}]
      responses:
        '200':
          description: Removed
          content:
            application/json:
              schema: {type: object}
        default: {$ref: '#/components/responses/Error'}
  /v1/gateway/{gateway}/unanswered:
    parameters:
      - $ref: '#/components/parameters/gateway'
    get:
      operationId: listUnanswered
      summary: The peers that have left connection requests unanswered.
      responses:
        '200':
          description: Success
          content:
            application/json:
              schema: {type: array, items: {$ref: '#/components/schemas/Unanswered'}}
        default: {$ref: '#/components/responses/Error'}
  /v1/gateway/{gateway}/prefix:
    parameters:
      - $ref: '#/components/parameters/gateway'
    get:
      operationId: listPrefix
      summary: The prefixes in which peers are learned.
      responses:
        '200':
          description: Success
          content:
            application/json:
              schema: {type: array, items: {$ref: '#/components/schemas/Prefix'}}
        default: {$ref: '#/components/responses/Error'}
    post:
      operationId: addPrefix
      summary: Adds a prefix.
      security: [{token: []}]
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: '#/components/schemas/NewPrefix'}
      responses:
        '201':
          description: Added
          content:
            application/json:
              schema: {type: object}
        default: {$ref: '#/components/responses/Error'}
  /v1/gateway/{gateway}/prefix/{address}/{length}:
    parameters:
      - $ref: '#/components/parameters/gateway'
      - $ref: '#/components/parameters/address'
      - $ref: '#/components/parameters/length'
      - $ref: '#/components/parameters/vlan'
    delete:
      operationId: deletePrefix
      summary: Removes a prefix, and the peers learned in it.
      security: [{token: []}]
      responses:
        '200':
          description: Removed
          content:
            application/json:
              schema: {type: object}
        default: {$ref: '#/components/responses/Error'}
  /v1/gateway/{gateway}/share:
    parameters:
      - $ref: '#/components/parameters/gateway'
    get:
      operationId: listShare
      summary: The shares, for failover.
      responses:
        '200':
          description: Success
          content:
            application/json:
              schema: {type: array, items: {$ref: '#/components/schemas/Share'}}
        default: {$ref: '#/components/responses/Error'}
  /v1/gateway/{gateway}/relay:
    parameters:
      - $ref: '#/components/parameters/gateway'
    get:
      operationId: listRelay
      summary: The relay, if the gateway has one.
      responses:
        '200':
          description: Success
          content:
            application/json:
              schema: {type: array, items: {$ref: '#/components/schemas/Relay'}}
        default: {$ref: '#/components/responses/Error'}
  /v1/gateway/{gateway}/shortcut:
    parameters:
      - $ref: '#/components/parameters/gateway'
    get:
      operationId: listShortcut
      summary: The interfaces that have the gateway's shortcut.
      responses:
        '200':
          description: Success
          content:
            application/json:
              schema: {type: array, items: {$ref: '#/components/schemas/Shortcut'}}
        default: {$ref: '#/components/responses/Error'}
  /v1/gateway/{gateway}/incident:
    parameters:
      - $ref: '#/components/parameters/gateway'
    get:
      operationId: listIncident
      summary: The addresses whose packets have lately shown a mistake in the network's set-up.
      responses:
        '200':
          description: Success
          content:
            application/json:
              schema: {type: array, items: {$ref: '#/components/schemas/Incident'}}
        default: {$ref: '#/components/responses/Error'}
  /v1/gateway/{gateway}/host:
    parameters:
      - $ref: '#/components/parameters/gateway'
    get:
      operationId: listHost
      summary: The InfiniBand hosts that the gateway has learned.
      responses:
        '200':
          description: Success
          content:
            application/json:
              schema: {type: array, items: {$ref: '#/components/schemas/Host'}}
        default: {$ref: '#/components/responses/Error'}
  /v1/gateway/{gateway}/uplink:
    parameters:
      - $ref: '#/components/parameters/gateway'
    get:
      operationId: listUplink
      summary: The interfaces that send and honour pause frames.
      responses:
        '200':
          description: Success
          content:
            application/json:
              schema: {type: array, items: {$ref: '#/components/schemas/Uplink'}}
        default: {$ref: '#/components/responses/Error'}
  /v1/gateway/{gateway}/qos:
    parameters:
      - $ref: '#/components/parameters/gateway'
    get:
      operationId: getQos
      summary: What names a frame's priority, and the watchdogs' times.
      responses:
        '200':
          description: Success
          content:
            application/json:
              schema: {$ref: '#/components/schemas/Qos'}
        default: {$ref: '#/components/responses/Error'}
  /v1/gateway/{gateway}/priority:
    parameters:
      - $ref: '#/components/parameters/gateway'
    get:
      operationId: listPriority
      summary: Each priority's maps, thresholds and present depths.
      responses:
        '200':
          description: Success
          content:
            application/json:
              schema: {type: array, items: {$ref: '#/components/schemas/Priority'}}
        default: {$ref: '#/components/responses/Error'}
  /v1/gateway/{gateway}/priority-stats:
    parameters:
      - $ref: '#/components/parameters/gateway'
    get:
      operationId: listPriorityStats
      summary: Each priority's counters.
      responses:
        '200':
          description: Success
          content:
            application/json:
              schema: {type: array, items: {$ref: '#/components/schemas/PriorityStats'}}
        default: {$ref: '#/components/responses/Error'}
  /v1/gateway/{gateway}/congestion:
    parameters:
      - $ref: '#/components/parameters/gateway'
    get:
      operationId: getCongestion
      summary: DCQCN's parameters in effect.
      responses:
        '200':
          description: Success
          content:
            application/json:
              schema: {$ref: '#/components/schemas/Congestion'}
        default: {$ref: '#/components/responses/Error'}
  /v1/gateway/{gateway}/stats:
    parameters:
      - $ref: '#/components/parameters/gateway'
    get:
      operationId: getStats
      summary: The counters, and the drops by reason.
      responses:
        '200':
          description: Success
          content:
            application/json:
              schema: {$ref: '#/components/schemas/Stats'}
        default: {$ref: '#/components/responses/Error'}
  /v1/gateway/{gateway}/telemetry:
    parameters:
      - $ref: '#/components/parameters/gateway'
    get:
      operationId: getTelemetry
      summary: The settings of flows and timing.
      responses:
        '200':
          description: Success
          content:
            application/json:
              schema: {$ref: '#/components/schemas/Telemetry'}
        default: {$ref: '#/components/responses/Error'}
  /v1/gateway/{gateway}/flow:
    parameters:
      - $ref: '#/components/parameters/gateway'
    get:
      operationId: listFlow
      summary: Every flow that telemetry follows.
      responses:
        '200':
          description: Success
          content:
            application/json:
              schema: {type: array, items: {$ref: '#/components/schemas/Flow'}}
        default: {$ref: '#/components/responses/Error'}
  /v1/gateway/{gateway}/latency:
    parameters:
      - $ref: '#/components/parameters/gateway'
    get:
      operationId: listLatency
      summary: Histograms of the time in the gateway. The last bucket has no bound.
      responses:
        '200':
          description: Success
          content:
            application/json:
              schema: {type: array, items: {$ref: '#/components/schemas/Latency'}}
        default: {$ref: '#/components/responses/Error'}

components:
  securitySchemes:
    token: {type: http, scheme: bearer}
  parameters:
    gateway:
      name: gateway
      in: path
      required: true
      description: Its name, or what JSON shows for that.
      schema: {type: string}
    address: {name: address, in: path, required: true, schema: {type: string}}
    length: {name: length, in: path, required: true, schema: {type: integer, maximum: 128}}
    vlan: {name: vlan, in: query, schema: {type: integer, minimum: 0, maximum: 4094}}
  responses:
    Error:
      description: >
        400: a fault in the request. 401: the token is missing or wrong.
        403: ibgwd has no token or no CAP_NET_ADMIN, or a web page sent the request. 404: no such
        route or object. 405: no such method here. 409: it exists, or does not fit with what does.
        413: the body is over 1 MiB. 415: the wrong Content-Type. 503: the module is not loaded,
        the list kept changing, every connection is at work, or too many requests wait for the
        configuration.
        Nothing was changed, unless a 500 says that undoing failed, or the error says that a
        relay's connections were ended or that a gateway was made anew.
      content:
        application/json:
          schema: {$ref: '#/components/schemas/Error'}
  schemas:
    Count: {type: integer, minimum: 0}
    Guid: {type: string, pattern: '^0x[0-9a-f]{16}$'}
    Pkey: {type: string, pattern: '^0x[0-9a-f]{4}$'}
    Error:
      type: object
      required: [status, error]
      properties:
        status: {type: integer}
        error: {type: string}
    Config:
      type: object
      description: ibgw's configuration.md describes it.
      required: [version]
      properties:
        version: {type: integer}
      additionalProperties: true
    Applied:
      type: object
      required: [dry_run, changes]
      properties:
        dry_run: {type: boolean}
        changes:
          type: array
          description: As from `ibgwctl -j apply`. Empty if the system matched already.
          items: {$ref: '#/components/schemas/Change'}
    Change:
      type: object
      required: [action, object, name, gateway, from, to, warning]
      properties:
        action: {type: string}
        object: {type: string}
        name: {type: string, nullable: true}
        gateway: {type: string, nullable: true}
        from: {type: object, nullable: true}
        to: {type: object, nullable: true}
        warning:
          type: string
          nullable: true
          description: What a replace costs, and what speaks against a peer's address.
    NewPeer:
      type: object
      required: [address]
      additionalProperties: false
      properties:
        address: {type: string, example: 198.51.100.2}
        vlan: {type: integer, minimum: 0, maximum: 4094}
        share: {type: integer, minimum: 1, maximum: 16}
        mtu: {type: integer, enum: [256, 512, 1024, 2048, 4096]}
    NewPrefix:
      type: object
      required: [address, length]
      additionalProperties: false
      properties:
        address: {type: string, example: 198.51.100.0}
        length: {type: integer, minimum: 0, maximum: 128}
        max: {type: integer, minimum: 1, maximum: 16000}
        age: {type: integer, minimum: 1, maximum: 86400}
        vlan: {type: integer, minimum: 0, maximum: 4094}
        share: {type: integer, minimum: 1, maximum: 16}
        mtu: {type: integer, enum: [256, 512, 1024, 2048, 4096]}
    Gateway:
      type: object
      required: [name, hca, guid, lid, sm_lid, domain, peers, hosts, groups, speed, id]
      properties:
        name: {type: string}
        hca: {type: string}
        guid: {$ref: '#/components/schemas/Guid'}
        lid: {type: integer}
        sm_lid: {type: integer}
        domain: {type: integer}
        peers: {type: integer}
        hosts: {type: integer}
        groups: {type: integer}
        speed: {type: string, enum: [any, edr, hdr, ndr, xdr]}
        id: {type: integer, nullable: true}
    Port:
      type: object
      required: [port, carrier, hca, state, speed, rate]
      properties:
        port: {type: integer}
        carrier: {type: string, nullable: true}
        hca: {type: string, nullable: true}
        state: {type: string, enum: [disabled, down, init, armed, active]}
        speed: {type: string, enum: [any, edr, hdr, ndr, xdr, null], nullable: true}
        rate: {type: integer, nullable: true}
        channels: {type: integer, nullable: true}
    PortStats:
      type: object
      required: [port]
      additionalProperties: {$ref: '#/components/schemas/Count'}
      properties:
        port: {type: integer}
    Partition:
      type: object
      required: [pkey, vlan, guid, membership, joined]
      properties:
        pkey: {$ref: '#/components/schemas/Pkey'}
        vlan: {type: integer}
        guid: {$ref: '#/components/schemas/Guid'}
        membership: {type: string, enum: [none, limited, full]}
        joined: {type: boolean}
    Peer:
      type: object
      required: [address, guid, lid, mtu, state, origin, vlan, membership, share, unanswered]
      properties:
        address: {type: string}
        guid: {$ref: '#/components/schemas/Guid'}
        lid: {type: integer}
        mtu: {type: integer}
        state: {type: string,
                enum: [down, init, armed, offline, joining, active, excluded, standby, waiting]}
        origin: {type: string, enum: [added, learned]}
        vlan: {type: integer, nullable: true}
        membership: {type: string, enum: [none, limited, full, null], nullable: true}
        share: {type: integer, nullable: true}
        unanswered: {type: integer, nullable: true}
    Unanswered:
      type: object
      required: [address, vlan, requests, silent, host, age]
      properties:
        address: {type: string}
        vlan: {type: integer}
        requests: {type: integer}
        silent: {type: boolean}
        host: {type: string}
        age: {type: integer}
    Prefix:
      type: object
      required: [address, length, peers, max, age, mtu, vlan, share]
      properties:
        address: {type: string}
        length: {type: integer}
        peers: {type: integer}
        max: {type: integer}
        age: {type: integer}
        mtu: {type: integer, nullable: true}
        vlan: {type: integer, nullable: true}
        share: {type: integer, nullable: true}
    Share:
      type: object
      required: [share, role, peers, attached, active]
      properties:
        share: {type: integer}
        role: {type: string, enum: [standby, owner]}
        peers: {type: integer}
        attached: {type: integer}
        active: {type: integer}
    Relay:
      description: >-
        `max_connections` and `buffers` are the limits of each partition. `connections`,
        `stand_ins`, `groups`, `used` and `staging` are sums over all partitions.
      type: object
      required: [device, port, state, ipoib, services, connections, max_connections, stand_ins,
                 groups, message, buffers, used, staging, atomics, missing_helpers, partitions]
      properties:
        device: {type: string}
        port: {type: integer}
        state: {$ref: '#/components/schemas/RelayState'}
        ipoib: {type: string, nullable: true}
        services: {type: array, items: {$ref: '#/components/schemas/Service'}}
        connections: {type: integer}
        max_connections: {type: integer}
        stand_ins: {type: integer}
        groups: {type: integer}
        message: {type: integer}
        buffers: {type: integer}
        used: {type: integer}
        staging: {type: integer}
        atomics: {type: boolean, nullable: true}
        missing_helpers: {type: array, items: {$ref: '#/components/schemas/Service'}}
        partitions:
          type: array
          items:
            type: object
            required: [vlan, state, ipoib, connections]
            properties:
              vlan: {type: integer}
              state: {$ref: '#/components/schemas/RelayState'}
              ipoib: {type: string, nullable: true}
              connections: {type: integer}
    RelayState: {type: string, enum: [absent, down, no_ipoib, active]}
    Service:
      description: A single port without a helper is a number. Any other is PORT[-PORT][/HELPER].
      oneOf:
        - {type: integer, minimum: 1, maximum: 65535}
        - {type: string, pattern: '^[0-9]+(-[0-9]+)?(/[a-z0-9]+)?$'}
    Shortcut:
      type: object
      required: [name]
      properties:
        name: {type: string}
    Incident:
      type: object
      required: [type, address, vlan, host, owner, claimant, packets, age, idle_ms]
      properties:
        type:
          type: string
          enum: [rocev1, unknown_source, unknown_destination, unresolved, contested]
        address: {type: string}
        vlan: {type: integer}
        host: {type: string, nullable: true}
        owner: {type: string, nullable: true}
        claimant: {type: string, nullable: true}
        packets: {type: integer}
        age: {type: integer}
        idle_ms: {type: integer}
    Host:
      type: object
      required: [addresses, guid, lid, mtu, sl, pkey, mac, vlan]
      properties:
        addresses: {type: array, items: {type: string}}
        guid: {$ref: '#/components/schemas/Guid'}
        lid: {type: integer}
        mtu: {type: integer, nullable: true}
        sl: {type: integer, nullable: true}
        pkey: {$ref: '#/components/schemas/Pkey'}
        mac: {type: string}
        vlan: {type: integer, nullable: true}
    Uplink:
      type: object
      required: [name, gateway, mode, offloaded, line_rate, rate, limit, paused, storming,
                 pauses_received]
      properties:
        name: {type: string}
        gateway: {type: string, nullable: true}
        mode: {type: string, enum: [pfc, pause, null], nullable: true}
        offloaded: {type: boolean, nullable: true}
        line_rate: {type: integer, nullable: true}
        rate: {type: integer, nullable: true}
        limit: {type: integer, nullable: true}
        paused: {type: array, items: {type: integer}}
        storming: {type: array, items: {type: integer}}
        pauses_received: {type: integer}
    Qos:
      type: object
      required: [trust, storm_ms, stall_ms]
      properties:
        trust: {type: string, enum: [dscp, pcp]}
        storm_ms: {type: integer}
        stall_ms: {type: integer}
    Priority:
      type: object
      required: [priority, sl, dscp, pfc, ecn_min, ecn_max, ecn_percent, xon, xoff, headroom, size,
                 to_ib, to_eth]
      properties:
        priority: {type: integer}
        sl: {type: integer, nullable: true}
        dscp: {type: integer, nullable: true}
        pfc: {type: boolean}
        ecn_min: {type: integer}
        ecn_max: {type: integer}
        ecn_percent: {type: integer}
        xon: {type: integer}
        xoff: {type: integer}
        headroom: {type: integer}
        size: {type: integer}
        to_ib: {type: integer}
        to_eth: {type: integer}
    PriorityStats:
      type: object
      required: [priority]
      additionalProperties: {$ref: '#/components/schemas/Count'}
      properties:
        priority: {type: integer}
    Congestion:
      type: object
      required: [enabled, rate, interval_us, alpha_us, increase_us, increase_bytes, additive_step,
                 hyper_step, least_rate, gain, stages, flows, max_flows, age]
      properties:
        enabled: {type: boolean}
        rate: {type: integer, nullable: true}
        interval_us: {type: integer}
        alpha_us: {type: integer}
        increase_us: {type: integer}
        increase_bytes: {type: integer}
        additive_step: {type: integer}
        hyper_step: {type: integer}
        least_rate: {type: integer}
        gain: {type: integer}
        stages: {type: integer}
        flows: {type: integer}
        max_flows: {type: integer}
        age: {type: integer}
    Stats:
      type: object
      required: [drops]
      additionalProperties: {$ref: '#/components/schemas/Count'}
      properties:
        drops: {type: object, additionalProperties: {$ref: '#/components/schemas/Count'}}
    Telemetry:
      type: object
      required: [enabled, sample, flows, max_flows, age]
      properties:
        enabled: {type: boolean}
        sample: {type: integer}
        flows: {type: integer}
        max_flows: {type: integer}
        age: {type: integer}
    Flow:
      type: object
      required: [direction, source, destination, vlan, qpn, priority, packets, bytes, naks,
                 retransmissions, congestion_events, idle_ms]
      properties:
        direction: {type: string, enum: [to_roce, to_ib]}
        source: {type: string}
        destination: {type: string}
        vlan: {type: integer}
        qpn: {type: integer}
        priority: {type: integer}
        packets: {type: integer}
        bytes: {type: integer}
        naks: {type: integer}
        retransmissions: {type: integer}
        congestion_events: {type: integer}
        idle_ms: {type: integer}
    Latency:
      type: object
      required: [direction, count, sum_ns, bounds_ns, buckets]
      properties:
        direction: {type: string, enum: [to_roce, to_ib]}
        count: {type: integer}
        sum_ns: {type: integer}
        bounds_ns: {type: array, items: {type: integer}}
        buckets: {type: array, items: {type: integer}}
