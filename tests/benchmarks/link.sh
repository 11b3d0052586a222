#!/usr/bin/env bash
# `culprit link` beside ib_write_bw on Soft-RoCE, and the cost of its posting loop.
source "$(dirname "$0")/lib.sh"

# Both take the same flags, and print the average in the fourth column of their one row.
cat >in-vm <<'SCRIPT'
measure() { # NAME COMMAND...
  "${@:2}" -d rxe0 -x 1 -F -D 4 -s 65536 -t 16 >/dev/null 2>&1 &
  sleep 2
  "${@:2}" -d rxe1 -x 1 -F -D 4 -s 65536 -t 16 127.0.0.1 | awk '$1 == 65536 && $4 > 0 { print $4 }' >>"$OUT/$1"
  wait
}
for _ in $(seq $((TURNS + 2))); do
  measure ours "$CULPRIT" link
  measure theirs ib_write_bw
done
SCRIPT

compare() { # MBIT MEASURE TARGET
  rm -f ours theirs
  rdma-vm --rate "$1" --timeout 600 --out "$PWD" -- bash in-vm
  local ours theirs
  ours=$(median <ours) theirs=$(median <theirs)
  figure "$2" "$ours MiB/s" "ib_write_bw: $theirs MiB/s" "$(calculate "$ours / $theirs")" "$3"
}

compare 50 "link, shaped to 50 Mb/s" "from 0.97 to 1.03"
compare 0 "link, unshaped" ">= 0.98"

read -r nanoseconds allocations < <("$BUILD/tests/benchmarks/posting_cost")
figure "Posting loop, for each write" "$nanoseconds ns" "budget: 100 ns" "$(calculate "$nanoseconds / 100")" "< 1"
figure "Posting loop, allocations" "$allocations" "" "$allocations" "== 0"
