#!/usr/bin/env bash
# What rank 0 and the other ranks need on 128 hosts, beside 32.
source "$(dirname "$0")/lib.sh"

# The links are slow, so that two cores can carry all of them at once.
measure() { # HOSTS
  rm -rf out usage.*
  # shellcheck disable=SC2016 # for each rank's shell
  expect_status 1 netlab --hosts "$1" --rails 1 --rate 10 --slow n21:rail0=0.5 -- \
    mpirun --hostfile /run/netlab/hostfile sh -c '/usr/bin/time -q -o "usage.$PMIX_RANK" -f %M "$@"' - \
    "$CULPRIT" run --link-rate 10M --out out
  expect_culprits out/report.json "nic n21 rail0"
  first=$(<usage.0) others=$(cat usage.[1-9]* | median) journal=$(stat -c %s out/journal.jsonl)
}

measure 32
before=("$first" "$others" "$journal")
measure 128
figure "128 hosts: rank 0's memory" "$first KiB" "32 hosts: ${before[0]} KiB" "$(calculate "$first / ${before[0]}")" "<= 4"
figure "The same: another rank's" "$others KiB" "32 hosts: ${before[1]} KiB" "$(calculate "$others / ${before[1]}")" "<= 1.25"
figure "The same: the journal" "$journal B" "32 hosts: ${before[2]} B" "$(calculate "$journal / ${before[2]}")" "<= 5"
figure "The same: rounds, time" "$(jq -r '"\(.rounds) rounds, \(.elapsed_s | round) s"' out/report.json)" "" "" ""
