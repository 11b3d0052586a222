#!/usr/bin/env bash
# What every command has in common.
source "$(dirname "$0")/lib.sh"

commands() { culprit --help | sed -n 's/^  \([a-z]\+\) .*/\1/p'; }

test_version() {
  expect_status 0 culprit --version
  grep -qE '^culprit [0-9]+\.[0-9]+\.[0-9]+$' stdout
}

test_an_unknown_command_is_bad_usage() {
  expect_status 2 culprit diagnose
  expect_text stderr "unknown command 'diagnose'"
}

test_every_command_has_help_and_names_an_unknown_flag() {
  for command in $(commands); do
    expect_status 0 culprit "$command" --help
    expect_text stdout --format
    expect_status 2 culprit "$command" --no-such-flag
    expect_text stderr --no-such-flag
  done
}

run_tests "$@"
