# Bitbucket Data Center: ready when /status says RUNNING
#
# FIRST_RUN and MAINTENANCE come with a 200. Only ERROR needs a new start.
# Warning: FIRST_RUN and MAINTENANCE are unready, which hides the setup wizard and the
#   maintenance page from the Service, and from a backup client that uses it. Reach them
#   with `kubectl port-forward`.
# Source: https://confluence.atlassian.com/bitbucketserverkb/how-to-monitor-if-bitbucket-server-is-up-and-running-975014635.html
# Source: github.com/ParsonsCorp/atlassian_status_exporter, README.md
checks:
  bitbucket:
    http:
      url: http://localhost:7990/status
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
      - name: maintenance comes with a 200
        given:
          body: '{"state": "MAINTENANCE"}'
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
      - name: an HTML error page is no reason to restart
        given:
          status: 500
          body: '<html><h1>Something went wrong</h1></html>'
        expect: { ready: false, live: true, draining: false }
