# Two API replicas, on ports 8080 and 8081, and a worker, sharing PostgreSQL.
#
#   export WIDELANE_API_KEY=$(openssl rand -hex 24) POSTGRES_PASSWORD=$(openssl rand -hex 24)
#   docker compose -f deploy/compose.yaml up --build
#
# Keep the password: the database takes it on its first start only. It goes into a URL, so use
# letters and digits.
name: widelane

x-environment: &environment
  WIDELANE_DATABASE_URL: postgres://widelane:${POSTGRES_PASSWORD:?choose a database password}@postgres/widelane
  WIDELANE_API_KEY: ${WIDELANE_API_KEY:?choose an API key}
  WIDELANE_PREDICT_KEY: ${WIDELANE_PREDICT_KEY:-}

x-widelane: &widelane
  build: ..
  environment: *environment
  depends_on:
    postgres:
      condition: service_healthy
  restart: unless-stopped
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  # drain_delay (2) + drain_timeout (25), and time to exit.
  stop_grace_period: 30s

services:
  postgres:
    image: postgres:17
    environment:
      POSTGRES_USER: widelane
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?choose a database password}
    volumes:
      - postgres:/var/lib/postgresql/data
    healthcheck:
      # Over TCP, since the server that sets up a new database listens on the socket alone.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=widelane]
      interval: 2s
      timeout: 3s
      retries: 30
    restart: unless-stopped

  # Each process budgets three quarters of its limit; without one, each would count on the host's.
  api:
    <<: *widelane
    command: [serve, --role, api]
    ports:
      - 8080-8081:8080
    deploy:
      replicas: 2
      resources:
        limits:
          memory: 2g

  worker:
    <<: *widelane
    command: [serve, --role, worker]
    deploy:
      resources:
        limits:
          memory: 4g

volumes:
  postgres:
