# PgBouncer: ready when the pooler itself answers
#
# The check connects to PgBouncer's own console, so it never waits for PostgreSQL. Otherwise a
# lost database would make every pooler unready at once, although the poolers can hold their
# clients until the database is back. To test PostgreSQL through the pooler, give your own
# `database`, `user`, `password` and `query: select 1`.
#
# You supply: optionally, the `user` and `password` of one of stats_users or admin_users. With
#   them, a full pooler is unready too, and PgBouncer logs no warning for each check.
# Source: github.com/pgbouncer/pgbouncer, doc/config.md, src/client.c and src/admin.c
x-pod:
  credentials:
    postgres:
      - password: [POSTGRESQL_PASSWORD]
        user: [POSTGRESQL_USERNAME]
        defaultUser: postgres
checks:
  pgbouncer:
    postgres:
      address: localhost:6432
      database: pgbouncer
    ready: []
    tests:
      - name: accepting
        given:
          body: '{"rows": []}'
        expect: { ready: true }
