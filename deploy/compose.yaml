# PostgreSQL, the server, a cpu worker and a worker for each GPU. docs/deploy.md gives the steps.
name: tailsmith

x-tailsmith: &tailsmith
  image: tailsmith
  build: {context: .., dockerfile: deploy/Dockerfile}
  init: true
  restart: unless-stopped
  stop_grace_period: 30s
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  volumes: ["./service:/service:ro", "state:/state", "store:/store"]

x-worker: &worker
  <<: *tailsmith
  depends_on:
    server: {condition: service_healthy}
  environment:
    PREFECT_API_URL: http://server:4200/api
    # Passed on only if they are set.
    AWS_ACCESS_KEY_ID:
    AWS_SECRET_ACCESS_KEY:
    AWS_SESSION_TOKEN:
    AWS_DEFAULT_REGION:
    AWS_ENDPOINT_URL:

services:
  postgres:
    image: postgres:18
    restart: unless-stopped
    environment:
      POSTGRES_USER: prefect
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?put one in deploy/.env}
    volumes: ["postgres:/var/lib/postgresql"]
    networks: [database]
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, prefect]
      interval: 5s
      retries: 24

  server:
    <<: *tailsmith
    command: [serve, --only, server, --only, pools, --only, deployments]
    depends_on:
      postgres: {condition: service_healthy}
    environment:
      PREFECT_SERVER_DATABASE_CONNECTION_URL: postgresql+asyncpg://prefect:${POSTGRES_PASSWORD}@postgres/prefect
      TAILSMITH_STORE: /store
      TAILSMITH_WEBHOOK:  # for `notify: $TAILSMITH_WEBHOOK`
    ports: ["127.0.0.1:4200:4200"]
    networks: [default, database]
    healthcheck:
      test: [CMD, test, -f, /state/address]  # written once the pools and deployments exist
      interval: 5s
      retries: 60

  cpu:
    <<: *worker
    hostname: tailsmith
    command: [serve, --only, cpu]

  gpu:
    <<: *worker
    hostname: tailsmith
    command: [serve, --only, gpu]
    deploy:
      resources:
        reservations:
          devices: [{driver: nvidia, count: all, capabilities: [gpu]}]

networks:
  database: {internal: true}

volumes:
  postgres:
  state:
  store:
