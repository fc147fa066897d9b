# PostgreSQL: ready when it accepts connections, or a login
#
# With no password, the check works like pg_isready: a server that is starting, recovering or
# shutting down is unready. With a password, the login must succeed, so a server that is out of
# connections is unready too. A standby that accepts reads is ready. The official images first
# start a temporary server, which listens on no port and so does not count as ready.
#
# This recipe never restarts the server, because a restart would begin a recovery again.
#
# Source: github.com/postgres/postgres, ProcessStartupPacket
# Source: github.com/docker-library/postgres, docker-entrypoint.sh
x-pod:
  credentials:
    postgres:
      - password: [POSTGRES_POSTGRES_PASSWORD, POSTGRESQL_POSTGRES_PASSWORD]
        defaultUser: postgres
      - password: [POSTGRES_PASSWORD, POSTGRESQL_PASSWORD]
        user: [POSTGRES_USER, POSTGRES_USERNAME, POSTGRESQL_USERNAME, POSTGRESQL_USER]
        defaultUser: postgres
checks:
  postgres:
    postgres:
      address: localhost:5432
      # Every server has this database. One named after the user may not exist.
      database: postgres
    ready: []
    tests:
      - name: accepting
        given:
          body: '{"rows": []}'
        expect: { ready: true }
