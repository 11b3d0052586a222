#!/usr/bin/env bash
# `explain` on a log of 1 GB, beside grep.
source "$(dirname "$0")/lib.sh"

# 128 nodes of 8 ranks, which start again and again. Every line is NCCL's, which is the worst case.
awk 'BEGIN {
  for (rank = 0; rank < 1024; rank++) {
    gpu = rank % 8
    head = sprintf("[1,%d]<stdout>:gpu%03d:%d:%d [%d] NCCL INFO ", rank, rank / 8, 900 + gpu, 990 + gpu, gpu)
    list = ""
    for (nic = 0; nic < 8; nic++) list = list sprintf("[%d]mlx5_%d:1/IB ", nic, nic)
    print head "NET/IB : Using " list "[RO]; OOB eth0:10.0.0.1<0>"
    print head "Using network IB"
    printf "%sncclCommInitRank comm 0x55c6 rank %d nranks 1024 cudaDev %d nvmlDev %d busId 19000 commId 0xbe1e - Init COMPLETE\n", head, rank, gpu, gpu
    for (channel = 0; channel < 16; channel++) {
      path = channel % 8 == gpu ? "[receive] via NET/IB/" gpu "/GDRDMA" : "via P2P/CUMEM"
      from = channel % 8 == gpu ? (rank + 1016) % 1024 : rank
      to = channel % 8 == gpu ? rank : rank - gpu + (gpu + 1) % 8
      printf "%sChannel %02d/0 : %d[%d] -> %d[%d] %s\n", head, channel, from, from % 8, to, to % 8, path
    }
  }
}' >start
for ((bytes = 0; bytes < 1000000000; bytes += $(stat -c %s start))); do cat start; done >log

for _ in $(seq "$TURNS"); do
  seconds_of 0 /usr/bin/time -o memory -f %M culprit explain log >>ours
  seconds_of 0 grep -c 'NCCL INFO' log >>theirs
done
ours=$(calculate "$bytes / 1e6 / $(median <ours)") theirs=$(calculate "$bytes / 1e6 / $(median <theirs)")
bar=$(calculate "$theirs / 5 < 200 ? $theirs / 5 : 200")
figure "explain, 1 GB log" "$ours MB/s" "grep: $theirs MB/s, so the bar is $bar" "$(calculate "$ours / $bar")" ">= 1"
memory=$(calculate "$(<memory) / 1024")
figure "explain, memory" "$memory MiB" "limit: 200 MiB" "$(calculate "$memory / 200")" "< 1"
