# Bitbucket Data Center: ready when running, new or in maintenance
#
# FIRST_RUN is ready, so that you can reach the setup wizard. MAINTENANCE is ready because a
# backup locks every node, and you watch and end the backup through the Service. A busy node
# closes the connection with no reply, so a missing answer does not restart Bitbucket.
#
# Source: https://confluence.atlassian.com/bitbucketserverkb/how-to-monitor-if-bitbucket-server-is-up-and-running-975014635.html
# Source: github.com/ParsonsCorp/atlassian_status_exporter, README.md
checks:
  bitbucket:
    http:
      url: http://localhost:7990/status
      # If every thread waits for the database, no path answers, but the port stays open.
      aliveIfConnects: true
    ready:
      - json: $.state
        oneOf: [RUNNING, FIRST_RUN, MAINTENANCE]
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
      - name: a backup must be able to end its maintenance
        given:
          body: '{"state": "MAINTENANCE"}'
        expect: { ready: true, draining: false }
      - name: starting
        given:
          status: 503
          body: '{"state": "STARTING"}'
        expect: { ready: false, draining: false }
      - name: stopping drains
        given:
          status: 503
          body: '{"state": "STOPPING"}'
        expect: { ready: false, draining: true }
      - name: an error state
        given:
          status: 500
          body: '{"state": "ERROR"}'
        expect: { ready: false, draining: false }
      - name: an HTML error page
        given:
          status: 500
          body: '<html><h1>Something went wrong</h1></html>'
        expect: { ready: false, draining: false }
