#!/bin/sh
# Runs the checks under test/agent: a real coding agent against a scripted model. Arguments go to jest.
# They run in a network namespace that has only loopback. It exits with 3 if this machine cannot make one.
set -eu
cd "$(dirname "$0")/.."
PATH=$PATH:/usr/sbin:/sbin

if ! unshare --map-root-user --net ip link set lo up; then
  echo 'This check needs Linux with user namespaces, and the programs unshare and ip.' >&2
  exit 3
fi

npm ls --prefix test/agent >/dev/null 2>&1 || npm ci --prefix test/agent --ignore-scripts --no-audit --no-fund

exec unshare --map-root-user --net sh -c 'ip link set lo up && exec "$@"' sh \
  node_modules/.bin/jest --testMatch '**/test/agent/*.check.ts' --runInBand --verbose "$@"
