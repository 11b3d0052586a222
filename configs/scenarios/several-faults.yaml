# Five faults of different sorts at once.
nodes: 128
faults:
  - {kind: nic, node: n007, rail: 0, factor: 0.85}                 # mild
  - {kind: nic, node: n040, rail: 5, factor: 0.4, direction: rx}   # one way
  - {kind: nic, node: n041, rail: 2, factor: 0.3, duty: 0.4}       # flapping
  - {kind: node, node: n090, layer: gpudirect, factor: 0.35}
  - {kind: rank, node: n120, local-rank: 6, layer: compute, factor: 0.6}
