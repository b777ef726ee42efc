#!/usr/bin/env bash
# Compiles the example, records it, and prints its report, its branch history and the branch to fix.
#   demo.sh BUILD
set -euo pipefail
examples=$(realpath "$(dirname "$0")")
build=$(realpath "${1:?name the build folder}")
backtrail=$(realpath "${BACKTRAIL:-$build/backtrail}")
mkdir -p "$build/demo"
cd "$build/demo"

# Shows each command as a user would type it.
show() {
  printf '\n$ %s\n' "${*/#"$backtrail"/backtrail}"
  "$@"
}

report=("$backtrail" report --no-children -s "dso,sym,srcline" --stdio)
history=("$backtrail" report --branch-history -S advance --percent-limit 4 -g 3 --stdio)
branches=("$backtrail" branches --limit 4)

show "${CC:-gcc}" -O1 -g "$examples/fridays.c" -o fridays

if show "$backtrail" record -g -b --twice ./fridays </dev/null; then
  show "${report[@]}" -g address --percent-limit 4 --max-stack 3
  show "${history[@]}"
  show "${branches[@]}"
elif show "$backtrail" record -g ./fridays; then
  show "${report[@]}" -g address
  printf '\nThis machine cannot record branch stacks, so there is no branch history.\n'
else
  printf '\nThe kernel allows no sampling here. Tracing every branch of a shorter run needs none.\n'
  show "$backtrail" record -e branches:u -c 1 -d --branch-source software ./fridays 2000
  show "${report[@]}" --itrace=i10007i --percent-limit 1
  show "${history[@]}" --itrace=i10007il32
  show "${branches[@]}" --sort mispredicts
fi
printf '\nThe recording is %s/perf.data.\n' "$PWD"
