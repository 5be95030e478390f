#!/bin/sh
# Creates or upgrades Temporal's two databases. Each step does nothing when it has been done before.
set -eu

prepare() {
  where="--endpoint ${POSTGRES_SEEDS:-postgres} --port ${DB_PORT:-5432}"
  tool="temporal-sql-tool --plugin postgres12 $where --user temporal --database $1"
  $tool create-database
  $tool setup-schema --version 0.0
  $tool update-schema --schema-dir "${SCHEMA_DIR:-/etc/temporal/schema}/postgresql/v12/$2/versioned"
}

prepare temporal temporal
prepare temporal_visibility visibility
