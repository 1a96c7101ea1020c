#!/bin/sh
# A harness that scores its own runs, in any language: --agent 'cmd:sh examples/harness.sh'
# The task file then needs only an input column, with the harness's names for its tasks.
set -eu
call=$(cat)
prompt=$(mktemp)
trap 'rm -f "$prompt"' EXIT
printf '%s' "$call" | jq -r .context >"$prompt"
# HARNESS is your benchmark's command. It plays one task with a prompt file, and its last line is the score.
log=$($HARNESS "$(printf '%s' "$call" | jq -r .input)" "$prompt")
printf '%s' "$log" | jq -Rs '{trace: ., score: (split("\n") | last | tonumber)}'
