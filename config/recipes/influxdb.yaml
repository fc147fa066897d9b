# InfluxDB 2: ready when /health says pass
#
# Older releases always say pass. Newer ones check their stores, and a failure there may
# be the disk, which a restart does not mend. InfluxDB 3 is not covered.
# Source: github.com/influxdata/influxdb, http/health.go and http/check_handler.go
checks:
  influxdb:
    http:
      url: http://localhost:8086/health
      # /health can wait for a store; this path does not.
      alivePath: /ping
    ready:
      - json: $.status
        equals: pass
    live:
      - status: any
    tests:
      - name: pass
        given:
          body: '{"status": "pass", "checks": []}'
        expect: { ready: true, live: true }
      - name: only the top-level status counts
        given:
          status: 503
          body: '{"status": "fail", "checks": [{"status": "pass"}]}'
        expect: { ready: false, live: true }
      - name: an unknown status
        given:
          body: '{"status": "warn"}'
        expect: { ready: false, live: true }
      - name: an HTML error page is no reason to restart
        given:
          status: 502
          body: '<html><h1>Something went wrong</h1></html>'
        expect: { ready: false, live: true }
