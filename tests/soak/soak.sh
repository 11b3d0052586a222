#!/usr/bin/env bash
# usage: soak.sh RUNS FIRST-SEED    See scripts/soak.
# shellcheck source=tests/e2e/lib.sh
source "$(dirname "$0")/../e2e/lib.sh"
# shellcheck source=tests/e2e/incident_lib.sh
source "$ROOT/tests/e2e/incident_lib.sh"

# Sets `picked`. A subshell would not follow the seed.
pick() { shift $((RANDOM % $#)) && picked=$1; }

# Runs in the lab. Leaves the files `hang` and `left-behind` for what goes wrong.
suffer() { # INCIDENT HOST DELAY
  local probe
  start_launch --out out
  sleep "$3"
  case $1 in
    crash | freeze) netlab "$1" "$2" ;;
    INT | TERM | KILL) kill "-$1" "$job" 2>/dev/null || true ;;
    kill-rank) for probe in $(process_on "$2" culprit); do kill -KILL "$probe"; done ;;
    kill-probe | stop-probe)
      for probe in $(process_on "$2" culprit-probe); do kill "-$(tr '[:lower:]' '[:upper:]' <<<"${1%-*}")" "$probe"; done ;;
  esac 2>/dev/null || true
  wait_until 90 has_ended "$job" || { touch hang; return; }
  if [[ $1 == @(INT|TERM|KILL) ]]; then
    wait_until 10 is_tidy || leftovers >left-behind
    if [[ -e out/journal.jsonl ]]; then start_launch --resume out; else start_launch --out out; fi
    wait_until 90 has_ended "$job" || { touch hang; return; }
  fi
  wait_until 10 is_tidy || leftovers >left-behind
}

# Prints what went wrong, if anything did.
one_run() { # SEED
  RANDOM=$1
  local hosts=$((6 + RANDOM % 3)) faulty victim rail=rail$((RANDOM % 2)) factor=0.$((3 + RANDOM % 5))
  local delay=$((RANDOM % 4)).$((RANDOM % 10)) options=() planted=() incident
  faulty=$((1 + RANDOM % hosts))
  victim=n0$((1 + (faulty + RANDOM % (hosts - 1)) % hosts)) faulty=n0$faulty
  pick none slow slow one-way node down dead
  case $picked in
    slow) options=(--slow "$faulty:$rail=$factor") ;;
    one-way) options=(--slow "$faulty:$rail:rx=$factor") ;;
    node) options=(--slow "$faulty=$factor") planted=("node $faulty") ;;
    down | dead) options=("--$picked" "$faulty:$rail") ;;
  esac
  [[ $picked == @(none|node) ]] || planted=("nic $faulty $rail")
  pick none crash crash freeze INT TERM KILL kill-rank kill-probe stop-probe
  incident=$picked
  echo "seed $1: $hosts hosts, ${options[*]:-no fault}, $incident $victim at $delay s" >&2

  in_lab --hosts "$hosts" "${options[@]}" -- suffer "$incident" "$victim" "$delay" >lab.log 2>&1 || true
  [[ ! -e hang ]] || echo hang
  [[ ! -e left-behind ]] || echo leftovers
  culprits_in out/report.json >named || echo no-report
  # A host that was halted after the last round is rightly not named.
  printf '%s\n' "${planted[@]}" | sed '/^$/d' >planted
  { cat planted; [[ $incident != @(crash|freeze) ]] || echo "node $victim"; } >guilty
  ! grep -qvxFf guilty named || echo wrong-accusation
  ! grep -qvxFf named planted || echo miss
}

work=$(mktemp -d)
touch "$work/troubles"
for seed in $(seq "$2" $(($2 + $1 - 1))); do
  mkdir "$work/$seed"
  start=$SECONDS
  trouble=$(cd "$work/$seed" && one_run "$seed")
  echo $((SECONDS - start)) >>"$work/times"
  if [[ $trouble ]]; then
    echo "$trouble" | tee -a "$work/troubles"
    echo "  its files are in $work/$seed"
  else
    rm -r "${work:?}/$seed"
  fi
done
for kind in hang leftovers no-report wrong-accusation miss; do
  echo "$kind: $(grep -cx $kind "$work/troubles" || true) of $1"
done
echo "longest run, with its lab: $(sort -n "$work/times" | tail -n 1) s"
[[ ! -s $work/troubles ]]
