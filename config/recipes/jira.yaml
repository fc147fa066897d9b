# Jira Data Center: ready when /status says RUNNING or FIRST_RUN
#
# FIRST_RUN is ready, so that you can reach the setup wizard. Jira also answers 200 when it is
# STARTING or STOPPING. This recipe never restarts Jira. MAINTENANCE means a reindex, which a
# restart would interrupt, and some releases say ERROR during a reindex (JRASERVER-67138).
#
# Source: https://support.atlassian.com/jira/kb/jira-status-endpoint-response-meanings/
checks:
  jira:
    http:
      url: http://localhost:8080/status
      # If every thread waits for the database, no path answers, but the port stays open.
      aliveIfConnects: true
    ready:
      - json: $.state
        oneOf: [RUNNING, FIRST_RUN]
    drainWhen:
      - json: $.state
        equals: STOPPING
    tests:
      - name: running
        given:
          body: '{"state": "RUNNING"}'
        expect: { ready: true, draining: false }
      - name: the first run needs its wizard
        given:
          body: '{"state": "FIRST_RUN"}'
        expect: { ready: true, draining: false }
      - name: starting comes with a 200
        given:
          body: '{"state": "STARTING"}'
        expect: { ready: false, draining: false }
      - name: a reindex
        given:
          status: 503
          body: '{"state": "MAINTENANCE"}'
        expect: { ready: false, draining: false }
      - name: stopping drains
        given:
          body: '{"state": "STOPPING"}'
        expect: { ready: false, draining: true }
      - name: a blocked start-up, or a reindex
        given:
          status: 500
          body: '{"state": "ERROR"}'
        expect: { ready: false, draining: false }
      - name: a renamed field proves nothing
        given:
          body: '{"status": "RUNNING"}'
        expect: { ready: false, draining: false }
      - name: an HTML error page
        given:
          status: 500
          body: '<html><h1>Something went wrong</h1></html>'
        expect: { ready: false, draining: false }
