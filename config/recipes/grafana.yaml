# Grafana: ready when its database is ok
#
# This recipe never restarts Grafana, because a restart cannot bring the database back.
#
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
    tests:
      - name: ok, with the version hidden
        given:
          body: '{"database": "ok"}'
        expect: { ready: true }
      - name: the database is failing
        given:
          status: 503
          body: '{"database": "failing"}'
        expect: { ready: false }
      - name: a login page with a 200
        given:
          body: '<html>Log in, ok?</html>'
        expect: { ready: false }
      - name: an HTML error page
        given:
          status: 502
          body: '<html><h1>Something went wrong</h1></html>'
        expect: { ready: false }
