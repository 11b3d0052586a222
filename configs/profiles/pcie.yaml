# GPUs on PCIe cards, without NVLink.
#
# The links inside such a node are slower than its NICs, and its GPUs' name does not say by how much:
# Azure's health checks accept 25 GB/s for four A100s (conf/nc96ads_a100_v4.conf). So no figure is set
# here. culprit measures each node alone, expects no more of a ring than that, and tests the NICs
# one rail at a time. Set `expect` to the busbw of a healthy day to catch a fault that all nodes share.
backend: nccl
expect:
