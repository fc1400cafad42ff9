#!/bin/sh
# Runs the checks under test/deploy, which need Linux and some large tools. Arguments go to jest.
set -eu
cd "$(dirname "$0")/.."

run() { exec npx jest --runInBand --verbose --testMatch '**/test/deploy/*.check.ts' -- "$@"; }

# This one needs only npm.
if [ "$*" = package ]; then run package; fi

tools=${XDG_CACHE_HOME:-$HOME/.cache}/remit/$(uname -m)/deploy-tools
PATH=$PATH:$tools/debian/usr/bin

lacks() {
  for tool; do command -v "$tool" >/dev/null || return 0; done
  return 1
}

if [ "$*" = chart ]; then
  needed='helm promtool'
  prefix=$tools/helm packages=kubernetes-helm=4
else
  needed='helm kubectl kube-apiserver etcd docker-compose promtool openssl'
  prefix=$tools/conda packages='kubernetes-helm=4 kubernetes-client kubernetes-server etcd docker-compose'
fi
PATH=$PATH:$prefix/bin

if lacks ${needed% promtool*} && ! lacks micromamba; then
  micromamba create -qy -p "$prefix" --override-channels -c conda-forge $packages || true
fi
# conda-forge's Prometheus comes without promtool. With package lists of its own, apt needs no root.
if lacks promtool && ! lacks apt-get; then
  mkdir -p "$tools/lists/partial"
  apt() { apt-get -qq -o "Dir::State::Lists=$tools/lists" -o "Dir::Cache=$tools" "$@"; }
  (cd "$tools" && apt update && apt download prometheus && dpkg-deb -x prometheus_*.deb debian && rm prometheus_*.deb) || true
fi
for tool in $needed; do
  if lacks "$tool"; then
    echo "$tool is not on PATH, and could not be fetched. Install it. Or install micromamba, which fetches all but promtool." >&2
    exit 1
  fi
done

run "$@"
