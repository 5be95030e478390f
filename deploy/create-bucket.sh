#!/bin/sh
# Creates the bucket of the blob store, unless it exists. It waits for SeaweedFS to start.
set -eu

ask() { echo "$1" | timeout 10 weed shell -master="$MASTER_ADDRESS" -filer="$FILER_ADDRESS"; }

for _ in $(seq 60); do
  if ask s3.bucket.list | grep -qw holdfast; then exit 0; fi
  ask 's3.bucket.create -name holdfast' || true
  sleep 1
done
echo "Could not create the bucket at $MASTER_ADDRESS." >&2
exit 1
