# DGX or HGX H200: 8 GPUs, and 8 NICs of 400 Gb/s.
#
# Expect 8 x 50 GB/s x 0.92 = 368 GB/s, as on an H100, whose NICs and NVLink it shares.
backend: nccl
link-rate: 400G  # NVIDIA's DGX BasePOD reference architecture, "Core Components"
