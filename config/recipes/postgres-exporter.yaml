# postgres_exporter: ready when its scrape of PostgreSQL works
#
# Some releases leave pg_up at 1 during an outage, and only report a scrape error. A broken
# custom query is also a scrape error, but the database's own metrics are then still present, so
# the pod stays ready. Every check makes the exporter query the database. Set an `interval` to
# reduce that load.
#
# Source: https://github.com/prometheus-community/postgres_exporter/issues/160
# Source: https://github.com/prometheus-community/postgres_exporter/issues/388
x-pod:
  sidePort: true
checks:
  postgres-exporter:
    http:
      url: http://localhost:9187/metrics
      # A scrape waits for a database that is down; the landing page does not.
      alivePath: /
    ready:
      - metric: pg_up
        equals: 1
      - any:
          - metric: pg_exporter_last_scrape_error
            equals: 0
            unknown: pass
          - metric: pg_stat_database_numbackends
            exists: true
    tests:
      - name: up
        given:
          body: "pg_up 1\npg_exporter_last_scrape_error 0\n"
        expect: { ready: true }
      - name: a HELP line is not a sample
        given:
          body: "# HELP pg_up 1 if up\npg_up 0\n"
        expect: { ready: false }
      - name: up, but the scrape failed
        given:
          body: "pg_up 1\npg_exporter_last_scrape_error 1\n"
        expect: { ready: false }
      - name: one query failed, but the database answered
        given:
          body: "pg_up 1\npg_exporter_last_scrape_error 1\npg_stat_database_numbackends{datname=\"shop\"} 3\n"
        expect: { ready: true }
      - name: no pg_up at all
        given:
          body: "go_goroutines 1\n"
        expect: { ready: false }
      - name: an HTML error page
        given:
          status: 500
          body: '<html><h1>Something went wrong</h1></html>'
        expect: { ready: false }
