# shellcheck shell=bash
# The harness of the end-to-end tests. A test file sources this, defines functions called test_*,
# and ends with `run_tests "$@"`. Each function runs in a subshell, in an empty folder of its own,
# and fails at its first failing command. To run one by hand:
#
#   BUILD=build-dev bash tests/e2e/slow_nic.sh [test_NAME...]
#
# ROOT is the checkout and BUILD the build folder. culprit, netlab and rdma-vm are on the PATH.
set -euo pipefail

ROOT=$(realpath "$(dirname "${BASH_SOURCE[0]}")/../..")
BUILD=$(realpath "${BUILD:-$ROOT/build}")
export ROOT BUILD CULPRIT=${CULPRIT:-$BUILD/culprit}
export PATH=${CULPRIT%/*}:$ROOT/tests/lab:$PATH:/usr/sbin:/sbin:${XDG_CACHE_HOME:-$HOME/.cache}/culprit
export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
readonly SKIPPED=77

fail() {
  echo "FAILED: $*" >&2
  exit 1
}

# A user's machine may lack what a test needs. CI's may not.
skip() {
  [[ ${CI:-} != true ]] || fail "CI cannot skip: $*"
  echo "skipped: $*" >&2
  exit "$SKIPPED"
}

need_lab() {
  local why
  why=$(netlab --hosts 1 --rails 1 -- true 2>&1) || skip "no network namespaces here: $why"
}

need_root() { ((EUID == 0)) || skip "it needs root"; }

# Runs a command, keeps its output in ./stdout and ./stderr, and checks its exit status.
expect_status() { # STATUS COMMAND...
  local status=0
  "${@:2}" >stdout 2>stderr || status=$?
  [[ $status == "$1" ]] || fail "exit status $status, not $1, from: ${*:2}"
}

expect_text() { # FILE FIXED-TEXT
  grep -qF -- "$2" "$1" || fail "$1 lacks: $2"
}

expect_no_text() { # FILE FIXED-TEXT
  [[ -f $1 ]] || fail "there is no $1"
  ! grep -nF -- "$2" "$1" >&2 || fail "$1 has: $2"
}

expect_equal() { # SEEN EXPECTED
  [[ $1 == "$2" ]] || fail "got '$1', not '$2'"
}

expect_json() { # FILE JQ-CONDITION
  jq -e "$2" "$1" >/dev/null || fail "not true of $1: $2"
}

expect_valid_report() { # REPORT.JSON
  /usr/bin/python3 -m jsonschema --instance "$1" "$ROOT/configs/report.schema.json" ||
    fail "$1 does not fit the schema"
}

# A line for each culprit: "nic n11 rail1", "rank n03 2", "node n05", "uplink n05,n06", "fleet".
culprits_in() { # REPORT.JSON
  jq -r '.culprits[] | [.kind, .node, .peer, (.nodes // [] | sort | join(",")), .device, .local_rank]
    | map(select(. != null and . != "") | tostring) | join(" ")' "$1" | sort
}

# Exactly these culprits, as culprits_in spells them.
expect_culprits() { # REPORT.JSON [CULPRIT...]
  [[ -s $1 ]] || fail "there is no $1"
  expect_equal "$(culprits_in "$1")" "$(printf '%s\n' "${@:2}" | sort)"
}

# Exactly these errors and warnings, each as "CODE NODE[,NODE...] DEVICE", less what it lacks.
expect_alarms() { # REPORT.JSON [FINDING...]
  expect_equal "$(jq -r '.findings[] | select(.severity != "note")
    | [.code, .node, (.nodes // [] | join(",")), .device] | map(select(. != null and . != "")) | join(" ")' "$1" | sort)" \
    "$(printf '%s\n' "${@:2}" | sort)"
}

need_gpu_path() { [[ -e $BUILD/stand_ins/libnccl.so.2 ]] || skip "it was built without the GPU path"; }

# `culprit run` under mpirun in a lab of its own, with its results in ./out.
run_in_lab() { # NETLAB-OPTION... -- RUN-FLAG...
  local options=()
  while [[ $1 != -- ]]; do options+=("$1") && shift; done
  netlab "${options[@]}" -- mpirun --hostfile /run/netlab/hostfile "$CULPRIT" run --out out "${@:2}"
}

run_test() { # FUNCTION FOLDER
  set -eE
  trap 'echo "FAILED: line $LINENO: $BASH_COMMAND" >&2' ERR
  cd "$2"
  "$1"
}

run_tests() { # [FUNCTION...]
  local name start status work passed=0 failed=0 skipped=0
  # shellcheck disable=SC2046 # function names have no spaces
  (($#)) || set -- $(compgen -A function test_)
  for name; do
    start=$SECONDS work=$(mktemp -d)
    # In a condition, bash would ignore `set -e` throughout the test.
    set +e
    (run_test "$name" "$work")
    status=$?
    set -e
    case $status in
      0) echo "ok    $name ($((SECONDS - start)) s)"; passed=$((passed + 1)) ;;
      "$SKIPPED") echo "skip  $name"; skipped=$((skipped + 1)) ;;
      *) echo "FAIL  $name, whose files are kept in $work"; failed=$((failed + 1))
        tail -v -n 60 "$work"/std{out,err} 2>/dev/null || true
        continue ;;
    esac
    rm -rf "$work"
  done
  echo "$passed passed, $failed failed, $skipped skipped"
  ((failed == 0 && passed + skipped > 0)) || exit 1
  ((passed > 0)) || exit "$SKIPPED"
}
