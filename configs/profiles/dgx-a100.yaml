# DGX or HGX A100: 8 GPUs, and 8 NICs of 200 Gb/s.
#
# Expect 8 x 25 GB/s x 0.92 = 184 GB/s. 192 was measured on such nodes (NVIDIA/nccl issue 812).
# NVLink allows 240 (../nvlink.yaml), so the NICs set the pace.
backend: nccl
link-rate: 200G  # Azure's health checks ask 180 of 200 Gb/s of each NIC (conf/nd96asr_v4.conf)
