# What a ring all-reduce should reach inside a node, by its GPUs. This file is built into culprit.
#
# The figure is links x link-gbs. It holds only where CUDA gives one of these exact model names and
# shows this many GPUs: cards on PCIe, and export models with fewer links, have names of their own.
# Any other node is judged against its peers.
#
# link-gbs is what NCCL itself counts on for one link, one way (src/graph/topo.h in NCCL 2.28).

- name: DGX or HGX A100  # Azure's health checks accept 228 GB/s (conf/nd96asr_v4.conf)
  models: [NVIDIA A100-SXM4-40GB, NVIDIA A100-SXM4-80GB, A100-SXM4-40GB, A100-SXM-80GB]
  gpus: 8
  links: 12       # NVLink 3
  link-gbs: 20.0  # SM80_NVLINK_BW

- name: DGX or HGX H100  # about 370 GB/s with the ring forced (NVIDIA/nccl-tests issue 212)
  models: [NVIDIA H100 80GB HBM3]
  gpus: 8
  links: 18       # NVLink 4
  link-gbs: 20.6  # SM90_NVLINK_BW

- name: DGX or HGX H200  # the H100's links; no published figure for a forced ring was found
  models: [NVIDIA H200]
  gpus: 8
  links: 18       # NVLink 4
  link-gbs: 20.6  # SM90_NVLINK_BW

- name: DGX or HGX B200  # no published figure for a forced ring was found
  models: [NVIDIA B200]
  gpus: 8
  links: 18       # NVLink 5
  link-gbs: 40.1  # SM100_NVLINK_BW
