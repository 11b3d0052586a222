# Two generations in one hostfile. Only the one slow port among the older nodes is at fault.
nodes: 24
other-nodes:
  - {nodes: 8, rails: 4, link-rate: 200G}
faults:
  - {kind: nic, node: n28, rail: 1, factor: 0.6}
