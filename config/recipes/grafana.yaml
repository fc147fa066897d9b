# Grafana: ready when its database is ok
#
# A restart cannot bring the database back, so any answer is live.
# Source: github.com/grafana/grafana, pkg/api/health_test.go
checks:
  grafana:
    http:
      url: http://localhost:3000/api/health
      # /api/health waits for the database; this path does not.
      alivePath: /healthz
    ready:
      - json: $.database
        equals: ok
    live:
      - status: any
    tests:
      - name: ok, with the version hidden
        given:
          body: '{"database": "ok"}'
        expect: { ready: true, live: true }
      - name: the database is failing
        given:
          status: 503
          body: '{"database": "failing"}'
        expect: { ready: false, live: true }
      - name: a login page with a 200
        given:
          body: '<html>Log in, ok?</html>'
        expect: { ready: false, live: true }
      - name: an HTML error page is no reason to restart
        given:
          status: 502
          body: '<html><h1>Something went wrong</h1></html>'
        expect: { ready: false, live: true }
