# Confluence Data Center: ready when /status says RUNNING
#
# FIRST_RUN comes with a 200. Two answers need a new start: ERROR, and the 404 that
# Tomcat gives when the web app failed to deploy.
# You supply: the full URL if Confluence has a context path. A wrong path is a 404 too,
#   and would restart it.
# Warning: FIRST_RUN is unready, which hides the setup wizard from the Service. Reach it
#   with `kubectl port-forward`.
# Source: github.com/ParsonsCorp/atlassian_status_exporter, README.md
checks:
  confluence:
    http:
      url: http://localhost:8090/status
      # Tomcat refuses this path itself, before any filter can wait for the database.
      alivePath: /%zz
    ready:
      - json: $.state
        equals: RUNNING
    live:
      - status: any
      - not:
          status: 404
      - not:
          json: $.state
          equals: ERROR
        unknown: pass
    drainWhen:
      - json: $.state
        equals: STOPPING
    tests:
      - name: running
        given:
          body: '{"state": "RUNNING"}'
        expect: { ready: true, live: true, draining: false }
      - name: the first run comes with a 200
        given:
          body: '{"state": "FIRST_RUN"}'
        expect: { ready: false, live: true, draining: false }
      - name: starting
        given:
          status: 503
          body: '{"state": "STARTING"}'
        expect: { ready: false, live: true, draining: false }
      - name: stopping drains
        given:
          status: 503
          body: '{"state": "STOPPING"}'
        expect: { ready: false, live: true, draining: true }
      - name: an error state restarts
        given:
          status: 500
          body: '{"state": "ERROR"}'
        expect: { ready: false, live: false, draining: false }
      - name: a failed deployment restarts
        given:
          status: 404
          body: '<html>Not Found</html>'
        expect: { ready: false, live: false, draining: false }
      - name: any other HTML error page is no reason to restart
        given:
          status: 500
          body: '<html><h1>Something went wrong</h1></html>'
        expect: { ready: false, live: true, draining: false }
