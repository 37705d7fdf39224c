# PostgreSQL, two servers and a worker. See docs/many-machines.md.
x-memdock: &memdock
  build: .
  restart: unless-stopped
  depends_on:
    database:
      condition: service_healthy
  environment:
    MEMORY_DATABASE_URL: postgresql://memdock@database/memdock
    PGPASSWORD: ${POSTGRES_PASSWORD:?Set POSTGRES_PASSWORD to a long random value}
    MEMORY_ALLOWED_HOSTS: ${MEMORY_ALLOWED_HOSTS:-}

services:
  database:
    image: postgres:18
    restart: unless-stopped
    environment:
      POSTGRES_USER: memdock
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?Set POSTGRES_PASSWORD to a long random value}
    volumes:
      - ledger:/var/lib/postgresql
    healthcheck:
      test: pg_isready -h 127.0.0.1 -U memdock
      interval: 2s
      retries: 30

  server-1:
    <<: *memdock
    ports: ["127.0.0.1:8765:8765"]

  server-2:
    <<: *memdock
    ports: ["127.0.0.1:8766:8765"]

  worker:
    <<: *memdock
    command: worker

volumes:
  ledger:
