# One port of 512 has negotiated half its rate. docs/simulate.md lists the keys.
nodes: 64
rails: 8
gpus: 8
link-rate: 400G
faults:
  - {kind: nic, node: n11, rail: 3, factor: 0.5}
