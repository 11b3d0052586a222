# No part is at fault. The hostfile ignores the switches, so the ring fills the uplinks.
nodes: 64
leaf: 16
oversubscription: 2
shuffle: true
