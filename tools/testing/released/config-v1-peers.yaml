version: 1
gateways:
- name: gw_a
  peers:
  - address: 192.0.2.77
  - address: 192.0.2.254
  - address: 198.51.100.1
  - address: 198.51.100.255
  - address: '2001:db8:1::77'
