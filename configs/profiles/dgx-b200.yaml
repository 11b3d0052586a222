# DGX or HGX B200: 8 GPUs, and 8 NICs of 400 Gb/s.
#
# Expect 8 x 50 GB/s x 0.92 = 368 GB/s. That follows from the rates; no measurement of a forced ring
# was found. NVLink allows about 720 (../nvlink.yaml).
backend: nccl
link-rate: 400G  # NVIDIA's DGX B200 user guide, "Component Descriptions"
