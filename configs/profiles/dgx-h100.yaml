# DGX or HGX H100: 8 GPUs, and 8 NICs of 400 Gb/s.
#
# Expect 8 x 50 GB/s x 0.92 = 368 GB/s. 46 to 48 GB/s for each NIC was measured (NVIDIA/nccl-tests
# issue 290). A forced ring on NVLink reaches about 370 (issue 212 there), so the two limits meet.
backend: nccl
link-rate: 400G  # NVIDIA's DGX BasePOD reference architecture, "Core Components"
