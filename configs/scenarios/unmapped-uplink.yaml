# A slow uplink, and no topology to say which nodes are behind it.
nodes: 64
leaf: 16
topology-known: false
faults:
  - {kind: uplink, leaf: 2, factor: 0.6}
