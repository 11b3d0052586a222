# shellcheck shell=bash
# What the parts of scripts/benchmark share. A part sources this, measures culprit and its
# alternative in turns, and calls `figure` for each result. It works in an empty folder, has the
# helpers of the end-to-end tests, and can be run alone: bash tests/benchmarks/ring.sh
# shellcheck source=tests/e2e/lib.sh
source "$(dirname "${BASH_SOURCE[0]}")/../e2e/lib.sh"

export LC_ALL=C TURNS=${TURNS:-3}
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch" || exit

calculate() { awk "BEGIN { printf \"%.4g\", ($1) }"; }

# Of the numbers on standard input, one a line.
median() { sort -g | awk '{ value[NR] = $1 } END { if (!NR) exit 1; print value[int((NR + 1) / 2)] }'; }

# Prints the command's wall time. Its own output goes to ./stdout and ./stderr.
seconds_of() { # EXPECTED-STATUS COMMAND...
  local start=$EPOCHREALTIME
  expect_status "$@"
  calculate "$EPOCHREALTIME - $start"
  echo
}

# A row of the table. TARGET is a condition on RATIO, such as ">= 3" or "from 1 to 2", or "".
figure() { # MEASURE OURS BESIDE RATIO TARGET
  local verdict='' condition="$4 $5"
  [[ ! $5 =~ ^from\ (.*)\ to\ (.*)$ ]] || condition="$4 >= ${BASH_REMATCH[1]} && $4 <= ${BASH_REMATCH[2]}"
  if [[ $5 ]]; then verdict=$(awk "BEGIN { print ($condition) ? \"met\" : \"MISSED\" }"); fi
  echo "| $1 | $2 | $3 | $4 | $5 | $verdict |" | tee -a "${FIGURES:-/dev/null}"
}
