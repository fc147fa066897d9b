# Sends writes only to the primary of a PostgreSQL cluster.
#
# Every server that accepts connections is ready, so standbys serve reads and rollouts can finish.
# Point the health check of the load balancer for writes at /readyz/primary,
# which only the primary passes.
checks:
  database:
    recipe: postgres
  primary:
    postgres:
      address: localhost:5432
      password: ${POSTGRES_PASSWORD}
      query: select pg_is_in_recovery() as standby
    optional: true
    ready:
      - json: $.rows[0].standby
        equals: false
    tests:
      - given: { body: '{"rows": [{"standby": false}]}' }
        expect: { ready: true }
      - given: { body: '{"rows": [{"standby": true}]}' }
        expect: { ready: false }
