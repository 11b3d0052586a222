# Nothing is wrong, and one trial in fifty is slow by chance.
nodes: 256
dips: 0.02
