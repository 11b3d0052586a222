# shellcheck shell=bash
# For tests that break a cluster while it is being diagnosed. Source this after lib.sh.

# Runs a function of the calling script on the head node of a new lab.
in_lab() { # NETLAB-OPTION... -- FUNCTION ARGUMENT...
  local options=()
  while [[ $1 != -- ]]; do options+=("$1") && shift; done
  netlab "${options[@]}" -- bash -euo pipefail -c "$(declare -f)"$'\n''"$@"' lab "${@:2}"
}

wait_until() { # SECONDS COMMAND...
  local end=$((SECONDS + $1))
  until "${@:2}"; do
    ((SECONDS < end)) || return 1
    sleep 0.05
  done
}

has_rounds() { # COUNT
  [[ -f out/journal.jsonl ]] && (($(grep -c '"record":"round"' out/journal.jsonl || true) >= $1))
}

after_round() { # COUNT
  wait_until 60 has_rounds "$1" || fail "round $1 never came"
}

has_ended() { # PID
  [[ $(ps -o stat= -p "$1") != [^Z]* ]]
}

# Waits for a background command, and checks how it ended.
expect_end() { # PID SECONDS STATUS-PATTERN
  local status=0
  wait_until "$2" has_ended "$1" || fail "it did not end in $2 s"
  wait "$1" || status=$?
  [[ $status =~ ^($3)$ ]] || fail "exit status $status, not $3"
}

# Each starts in the background and sets `job`. A shell's background jobs ignore SIGINT otherwise.
start_launch() { # FLAG...
  env --default-signal=INT culprit launch --hostfile "$NETLAB/hostfile" --link-rate 100M "$@" \
    >stdout 2>stderr &
  job=$!
}

start_mpirun() { # FLAG...
  env --default-signal=INT mpirun --hostfile "$NETLAB/hostfile" "$CULPRIT" run --link-rate 100M "$@" \
    >stdout 2>stderr &
  # shellcheck disable=SC2034 # for the caller
  job=$!
}

process_on() { # HOST NAME
  ps -o pid=,comm= -p "$(netlab ps "$1" | paste -sd,)" | awk -v name="$2" '$2 == name { print $1 }'
}

# Processes, listening ports and temporary files. A host that was halted cannot clear up.
leftovers() {
  local host folder halted=() stopped
  while read -r host _; do
    if [[ -e $NETLAB/state/$host/crashed || -e $NETLAB/state/$host/frozen ]]; then
      halted+=(-not -path "*ompi.$host.*")
      # Open MPI 5 has the host's name only inside the folder.
      for folder in "$NETLAB"/tmp/*; do
        [[ ! -e $folder/pmix.$host.tool ]] || halted+=(-not -path "$folder" -not -path "$folder/*")
      done
    else
      ip netns exec "$host" ss --no-header --listening --tcp
    fi
  done <"$NETLAB/hostfile"
  stopped='^[TZ]'
  ps -e -o stat=,comm= | awk -v stopped="$stopped" '$1 !~ stopped && $2 ~ /^(culprit|orted|prted|mpirun|prterun|sleep)/'
  find "$NETLAB/tmp" /dev/shm -mindepth 1 "${halted[@]}"
}

is_tidy() { [[ -z $(leftovers) ]]; }

expect_nothing_left() {
  wait_until 10 is_tidy || fail "left behind: $(leftovers)"
}
