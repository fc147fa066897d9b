# InfluxDB 2: ready when /ready says so
#
# Newer releases open their port before they have loaded their shards. During the load, /health
# passes and /ready says "starting". Older releases open the port last, and are ready as soon as
# they answer. The rule also accepts "pass", in case you give a URL with the path /health. This
# recipe does not cover InfluxDB 3.
#
# Source: github.com/influxdata/influxdb, http/ready.go and http/check_handler.go
checks:
  influxdb:
    http:
      url: http://localhost:8086/ready
      # /ready can wait for a store; this path does not.
      alivePath: /ping
    ready:
      - json: $.status
        oneOf: [ready, pass]
    tests:
      - name: ready
        given:
          body: '{"status": "ready", "up": "2m3s"}'
        expect: { ready: true }
      - name: loading its shards
        given:
          status: 503
          body: '{"status": "starting", "checks": [{"name": "bolt", "status": "pass"}]}'
        expect: { ready: false }
      - name: the answer of /health
        given:
          body: '{"status": "pass", "checks": []}'
        expect: { ready: true }
      - name: an unknown status
        given:
          body: '{"status": "warn"}'
        expect: { ready: false }
      - name: an HTML error page
        given:
          status: 502
          body: '<html><h1>Something went wrong</h1></html>'
        expect: { ready: false }
