# postgres_exporter: ready when its scrape of PostgreSQL works
#
# Some releases leave pg_up at 1 during an outage, so the scrape must also be free of
# errors. Every fetch makes the exporter query the database; set an `interval` to spare
# it.
# Warning: one failing collector or custom query is a scrape error too, and makes the
#   pod unready. Some releases answer late while the database is down, and a late answer
#   fails liveness; on those, set `live: null`.
# Source: https://github.com/prometheus-community/postgres_exporter/issues/160
# Source: https://github.com/prometheus-community/postgres_exporter/issues/388
checks:
  postgres-exporter:
    http: http://localhost:9187/metrics
    ready:
      - metric: pg_up
        equals: 1
      - metric: pg_exporter_last_scrape_error
        equals: 0
        unknown: pass
    live:
      - status: any
    tests:
      - name: up
        given:
          body: "pg_up 1\npg_exporter_last_scrape_error 0\n"
        expect: { ready: true, live: true }
      - name: a HELP line is not a sample
        given:
          body: "# HELP pg_up 1 if up\npg_up 0\n"
        expect: { ready: false, live: true }
      - name: up, but the scrape failed
        given:
          body: "pg_up 1\npg_exporter_last_scrape_error 1\n"
        expect: { ready: false, live: true }
      - name: no pg_up at all
        given:
          body: "go_goroutines 1\n"
        expect: { ready: false, live: true }
      - name: an HTML error page is no reason to restart
        given:
          status: 500
          body: '<html><h1>Something went wrong</h1></html>'
        expect: { ready: false, live: true }
