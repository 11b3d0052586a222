# A RoCE cluster with NICs of 400 Gb/s.
#
# With 4 NICs, expect 4 x 50 GB/s x 0.92 = 184 GB/s. 190 was measured (NVIDIA/nccl issue 1368).
# Export the job's NCCL_IB_TC, NCCL_IB_SL and, if it sets one, NCCL_IB_GID_INDEX: the write tests
# follow them, and another traffic class may not be lossless.
backend: nccl
transport: verbs
link-rate: 400G
