# Jira Data Center: ready when /status says RUNNING
#
# STARTING, STOPPING and FIRST_RUN all come with a 200. ERROR means that start-up was
# blocked, and only a new start tries again. MAINTENANCE is a reindex, which a restart
# would interrupt.
# Warning: FIRST_RUN is unready, which hides the setup wizard from the Service. Reach it
#   with `kubectl port-forward`.
# Warning: releases with the bug JRASERVER-67138 say ERROR during a foreground reindex.
#   On those, set `live: [{status: any}]`.
# Source: https://support.atlassian.com/jira/kb/jira-status-endpoint-response-meanings/
checks:
  jira:
    http:
      url: http://localhost:8080/status
      # Tomcat refuses this path itself, before any filter can wait for the database.
      alivePath: /%zz
    ready:
      - json: $.state
        equals: RUNNING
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
      - name: starting comes with a 200
        given:
          body: '{"state": "STARTING"}'
        expect: { ready: false, live: true, draining: false }
      - name: a reindex is left to finish
        given:
          status: 503
          body: '{"state": "MAINTENANCE"}'
        expect: { ready: false, live: true, draining: false }
      - name: stopping drains
        given:
          body: '{"state": "STOPPING"}'
        expect: { ready: false, live: true, draining: true }
      - name: a blocked start-up restarts
        given:
          status: 500
          body: '{"state": "ERROR"}'
        expect: { ready: false, live: false, draining: false }
      - name: a renamed field proves nothing
        given:
          body: '{"status": "RUNNING"}'
        expect: { ready: false, live: true, draining: false }
      - name: an HTML error page is no reason to restart
        given:
          status: 500
          body: '<html><h1>Something went wrong</h1></html>'
        expect: { ready: false, live: true, draining: false }
