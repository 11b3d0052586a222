#!/usr/bin/env bash
# `fleet` on a year of nightly surveys of 1,024 nodes, beside jq.
source "$(dirname "$0")/lib.sh"

printf '%s\n' 'nodes: 1024' 'faults: [{kind: nic, node: n0011, rail: 3, factor: 0.5}]' >cluster.yaml
for seed in {0..4}; do
  expect_status 1 culprit simulate cluster.yaml --survey --seed "$seed" --format json
  mv stdout "survey-$seed.json"
done
for day in {0..364}; do
  mkdir -p "runs/$day"
  sed "s/\"started\": \"[0-9-]*/\"started\": \"$(date -d "2025-01-01 + $day days" +%F)/" \
    "survey-$((day % 5)).json" >"runs/$day/report.json"
done

for _ in $(seq "$TURNS"); do
  seconds_of 0 /usr/bin/time -o memory -f %M culprit fleet runs --format json >>ours
  expect_json stdout '.runs == 365 and .offenders[0].runs == 365'
  seconds_of 0 jq empty runs/*/report.json >>theirs
done
ours=$(median <ours) theirs=$(median <theirs) memory=$(calculate "$(<memory) / 1024")
figure "fleet, 365 runs of 1,024 nodes" "$ours s" "jq empty: $theirs s" "$(calculate "$ours / $theirs")" "<= 2"
figure "fleet, memory" "$memory MiB" "limit: 500 MiB" "$(calculate "$memory / 500")" "< 1"
