# Temporal on PostgreSQL:  docker compose up --detach
# With a worker:           AGENTS_FILE=./agents.ts docker compose --profile worker up --detach --build
# With the console:        AUTH_FILE=./auth.ts docker compose --profile console up --detach --build
name: holdfast

x-admin-job: &admin-job
  image: temporalio/admin-tools:1.31.0
  entrypoint: [/bin/sh]
  volumes: ['./deploy:/deploy:ro']

x-blob-keys: &blob-keys
  AWS_ACCESS_KEY_ID: ${AWS_ACCESS_KEY_ID:-holdfast}
  AWS_SECRET_ACCESS_KEY: ${AWS_SECRET_ACCESS_KEY:-holdfast}

x-blob-store: &blob-store
  <<: *blob-keys
  HOLDFAST_BLOB_STORE: s3://holdfast?endpoint=http://blobs:8333&region=us-east-1

services:
  postgres:
    image: postgres:16.10
    restart: unless-stopped
    environment:
      POSTGRES_USER: temporal
      POSTGRES_PASSWORD: &password ${POSTGRES_PASSWORD:-temporal}
    volumes: ['postgres:/var/lib/postgresql/data']
    healthcheck:
      # Over TCP, because the image's first-time set-up runs a passing server on the Unix socket.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, temporal]
      interval: 2s
      retries: 60

  schema:
    <<: *admin-job
    command: [/deploy/create-schema.sh]
    environment:
      SQL_PASSWORD: *password
    depends_on:
      postgres: { condition: service_healthy }

  temporal:
    image: temporalio/server:1.31.0
    restart: unless-stopped
    environment:
      DB: postgres12
      DB_PORT: 5432
      POSTGRES_SEEDS: postgres
      POSTGRES_USER: temporal
      POSTGRES_PWD: *password
      BIND_ON_IP: 0.0.0.0
      DYNAMIC_CONFIG_FILE_PATH: /deploy/dynamic-config.yaml
    volumes: ['./deploy:/deploy:ro']
    ports: ['127.0.0.1:7233:7233']
    depends_on:
      schema: { condition: service_completed_successfully }

  namespace:
    <<: *admin-job
    command: [/deploy/create-namespace.sh]
    environment:
      TEMPORAL_ADDRESS: temporal:7233
    depends_on: [temporal]

  ui:
    image: temporalio/ui:2.49.1
    restart: unless-stopped
    environment:
      TEMPORAL_ADDRESS: temporal:7233
      TEMPORAL_NOTIFY_ON_NEW_VERSION: 'false'
      # Signals from the UI need its CSRF cookie, and it is served over plain HTTP.
      TEMPORAL_CSRF_COOKIE_INSECURE: 'true'
    ports: ['127.0.0.1:8233:8080']
    depends_on:
      namespace: { condition: service_completed_successfully }

  blobs:
    image: &seaweedfs chrislusf/seaweedfs:4.18
    restart: unless-stopped
    command:
      - server
      - -dir=/data
      - -ip=blobs
      - -ip.bind=0.0.0.0
      - -s3
      - -s3.port.iceberg=0
      - -master.telemetry=false
      - -master.volumeSizeLimitMB=1024
      - -volume.max=0
    environment: *blob-keys
    volumes: ['blobs:/data']
    ports: ['127.0.0.1:8333:8333']

  bucket:
    image: *seaweedfs
    entrypoint: [/bin/sh]
    command: [/deploy/create-bucket.sh]
    environment:
      MASTER_ADDRESS: blobs:9333
      FILER_ADDRESS: blobs:8888
    volumes: ['./deploy:/deploy:ro']
    depends_on: [blobs]

  worker:
    profiles: [worker]
    build: .
    restart: unless-stopped
    # Passes SIGTERM on, and reaps the processes that tools leave behind.
    init: true
    # Keep this above your longest write's timeout: a write that is killed has an unknown outcome.
    stop_grace_period: 10m
    env_file:
      - { path: .env, required: false }
    environment:
      <<: *blob-store
      TEMPORAL_ADDRESS: temporal:7233
      OPENAI_API_KEY:
      OPENAI_BASE_URL:
    volumes:
      - type: bind
        source: ${AGENTS_FILE:-./agents.ts}
        target: /app/agents.ts
        read_only: true
        bind: { create_host_path: false }
      - workspace:/app/workspace
    depends_on:
      namespace: { condition: service_completed_successfully }
      bucket: { condition: service_completed_successfully }

  # The console, the HTTP API and chat. Put your company's proxy in front of it: see docs/http.md.
  console:
    profiles: [console]
    build: .
    restart: unless-stopped
    init: true
    command:
      [
        serve,
        --no-worker,
        --auth,
        /app/auth.ts,
        --host,
        0.0.0.0,
        --port,
        '3000',
        --origin,
        '${HOLDFAST_ORIGIN:-http://localhost:3000}',
      ]
    env_file:
      - { path: .env, required: false }
    environment:
      <<: *blob-store
      TEMPORAL_ADDRESS: temporal:7233
      HOLDFAST_UI_URL: ${HOLDFAST_UI_URL:-http://127.0.0.1:8233}
    volumes:
      - type: bind
        source: ${AUTH_FILE:-./auth.ts}
        target: /app/auth.ts
        read_only: true
        bind: { create_host_path: false }
    ports: ['127.0.0.1:3000:3000']
    depends_on:
      namespace: { condition: service_completed_successfully }
      bucket: { condition: service_completed_successfully }

volumes:
  blobs:
  postgres:
  workspace:
