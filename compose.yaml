# Two replicas on PostgreSQL and Valkey. See docs/deployment.md.
name: loregate

x-replica: &replica
  build: .
  command: [serve, --memory]
  environment:
    LOREGATE_DATABASE_URL: postgresql://loregate@postgres/loregate
    PGPASSWORD: ${POSTGRES_PASSWORD:?set it to the output of openssl rand -hex 24}
    LOREGATE_REDIS_URL: redis://:${VALKEY_PASSWORD:?set it to the output of openssl rand -hex 24}@valkey
    LOREGATE_ADMIN_KEY: ${LOREGATE_ADMIN_KEY:?set it to the output of openssl rand -hex 24}
    # These are passed on where they are set.
    LOREGATE_METRICS_TOKEN:
    LOREGATE_UPSTREAM:
    OPENAI_API_KEY:
    ANTHROPIC_API_KEY:
  depends_on:
    postgres: { condition: service_healthy }
    valkey: { condition: service_healthy }
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  stop_grace_period: 40s # longer than shutdown_timeout_s
  restart: unless-stopped

services:
  gateway-1:
    <<: *replica
    ports: ["127.0.0.1:4000:4000"]

  gateway-2:
    <<: *replica
    ports: ["127.0.0.1:4001:4000"]

  postgres:
    image: postgres:17
    environment:
      POSTGRES_USER: loregate
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?}
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      # By TCP: the server that sets the database up listens only on its socket.
      test: [CMD, pg_isready, -h, 127.0.0.1, -U, loregate]
      interval: 2s
      retries: 30
    restart: unless-stopped

  valkey:
    image: valkey/valkey:8
    # It holds only the last minute's counts, so nothing is saved.
    command: [valkey-server, --save, "", --requirepass, "${VALKEY_PASSWORD:?}"]
    environment:
      REDISCLI_AUTH: ${VALKEY_PASSWORD:?}
    healthcheck:
      test: [CMD-SHELL, valkey-cli ping | grep -q PONG]
      interval: 2s
      retries: 30
    restart: unless-stopped

volumes:
  postgres:
