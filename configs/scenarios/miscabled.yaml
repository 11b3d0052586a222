# Rails have no path to each other, and two of one node's cables are swapped.
nodes: 16
rail-only: true
faults:
  - {kind: nic, node: n05, rail: 2, cabled-to: 3}
  - {kind: nic, node: n05, rail: 3, cabled-to: 2}
