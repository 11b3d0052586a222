#!/usr/bin/env bash
# The host ring's busbw, beside the wire and Open MPI's MPI_Allreduce on the same NICs.
source "$(dirname "$0")/lib.sh"

# Sets `ours` and `theirs`, in MB/s.
measure() { # HOSTS MBIT MPI-BYTES MPI-ITERATIONS
  rm -f ours theirs
  for _ in $(seq "$TURNS"); do
    rm -rf out
    # Where the CPU is the limit, the verdict is rightly "inconclusive".
    run_in_lab --hosts "$1" --rate "$2" -- >stdout 2>stderr || true
    jq -e '.busbw_gbs.measured' out/report.json >>ours
    netlab --hosts "$1" --rate "$2" -- mpirun --hostfile /run/netlab/hostfile --mca pml ob1 \
      --mca btl self,tcp --mca btl_tcp_if_include rail0,rail1 \
      "$BUILD/tests/benchmarks/mpi_allreduce" "$3" 1 "$4" >>theirs
  done
  ours=$(calculate "$(median <ours) * 1000") theirs=$(calculate "$(median <theirs) * 1000")
}

measure 8 100 4000000 3
figure "Ring busbw, 8 hosts, 2 x 100 Mb/s" "$ours MB/s" "the wire: 25 MB/s" "$(calculate "$ours / 25")" ">= 0.93"
figure "The same" "$ours MB/s" "MPI_Allreduce: $theirs MB/s" "$(calculate "$ours / $theirs")" ""

measure 2 100000 4000000 200
figure "Ring busbw, 2 hosts, CPU-bound" "$ours MB/s" "MPI_Allreduce: $theirs MB/s" \
  "$(calculate "$ours / $theirs")" ">= 1"
