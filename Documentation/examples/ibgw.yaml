# For /etc/ibgw/ibgw.yaml. `ibgwctl apply FILE --dry-run` shows what it would change.
version: 2

gateways:
- name: ibgw0
  id: 1                     # keeps its GUIDs, and so its LIDs, across restarts

  ports:                    # toward InfiniBand
  - carrier: eth1

  uplinks:                  # toward the RoCE hosts, sending and obeying PFC
  - interface: eth0

  partitions:               # the whole list: the first entry is the one that a gateway starts with
  - {pkey: 0x7fff, vlan: 0}
  - {pkey: 0x8001, vlan: 10}

  peers:
  - 198.51.100.2
  - {address: 203.0.113.2, vlan: 10, mtu: 1024}

  prefixes:                 # in which peers are learned on demand
  - {prefix: 198.51.100.128/25, max: 100}

  pfc:
    prio-pfc: [0, 3]        # programs that set no type of service use priority 0

  priorities:
  - {priority: 3, ecn-min: 32k, ecn-max: 128k}
