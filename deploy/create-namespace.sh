#!/bin/sh
# Creates the default namespace with Holdfast's search attributes, unless they exist.
set -eu

# The server takes a moment to answer, and another to learn of a new namespace.
patiently() {
  for _ in $(seq 60); do
    "$@" && return
    sleep 2
  done
  echo "Gave up on: $*" >&2
  return 1
}

namespace() {
  temporal operator namespace describe --namespace default >/dev/null 2>&1 ||
    temporal operator namespace create --namespace default --retention 720h
}

patiently namespace
for name in HoldfastAgent HoldfastState; do
  patiently temporal operator search-attribute create --namespace default --name "$name" --type Keyword
done
patiently temporal operator search-attribute create --namespace default --name HoldfastLabels --type KeywordList
