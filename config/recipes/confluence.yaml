# Confluence Data Center: ready when /status says RUNNING or FIRST_RUN
#
# FIRST_RUN is ready, so that you can reach the setup wizard. The state ERROR restarts
# Confluence, because only a new start clears it. A 404 does not restart Confluence, because a
# healthy Confluence under a context path also answers 404.
#
# You supply: the full URL, if Confluence has a context path.
# Source: github.com/ParsonsCorp/atlassian_status_exporter, README.md
checks:
  confluence:
    http:
      url: http://localhost:8090/status
      # If every thread waits for the database, no path answers, but the port stays open.
      aliveIfConnects: true
    ready:
      - json: $.state
        oneOf: [RUNNING, FIRST_RUN]
    live:
      - status: any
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
      - name: the first run needs its wizard
        given:
          body: '{"state": "FIRST_RUN"}'
        expect: { ready: true, live: true, draining: false }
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
      - name: a context path is no reason to restart
        given:
          status: 404
          body: '<html>Not Found</html>'
        expect: { ready: false, live: true, draining: false }
      - name: any other HTML error page is no reason to restart
        given:
          status: 500
          body: '<html><h1>Something went wrong</h1></html>'
        expect: { ready: false, live: true, draining: false }
