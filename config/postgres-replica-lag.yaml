# Makes a PostgreSQL standby unready while it is more than 30 seconds behind.
#
# The age of the last replayed transaction also grows while the primary is idle. So the query
# returns 0 for a standby that is streaming and has replayed everything that it has received.
checks:
  lag:
    postgres:
      address: localhost:5432
      password: ${POSTGRES_PASSWORD}
      query: >-
        select case
          when not pg_is_in_recovery() then 0
          when exists (select from pg_stat_wal_receiver)
            and pg_last_wal_receive_lsn() <= pg_last_wal_replay_lsn() then 0
          else extract(epoch from now() - pg_last_xact_replay_timestamp())
        end as seconds
    ready:
      - json: $.rows[0].seconds
        max: 30
    tests:
      - given: { body: '{"rows": [{"seconds": 0}]}' }
        expect: { ready: true }
      - given: { body: '{"rows": [{"seconds": 31.5}]}' }
        expect: { ready: false }
      - name: cut off before it replayed anything
        given: { body: '{"rows": [{"seconds": null}]}' }
        expect: { ready: false }
