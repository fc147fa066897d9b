# Trino: ready when started and not shutting down
#
# Trino answers 200 in every state. This recipe never restarts Trino, because a draining node is
# still finishing its tasks.
#
# Before the pod stops, the sidecar tells a worker to shut down. The drain then waits until the
# worker has ended its tasks and exited. A coordinator refuses the call, and the drain does not
# wait for it.
#
# You supply: for the shutdown call, access control that lets the user admin write system
#   information. Set `drain.timeout` to twice shutdown.grace-period plus your longest task.
# Warning: older releases have no state field, so the sidecar knows that such a worker is done
#   only when it exits. If that worker refuses the call, or if you drain it by hand, the drain
#   lasts until its timeout.
# Source: https://trino.io/docs/current/admin/graceful-shutdown.html
# Source: github.com/trinodb/trino, ServerInfoResource.java, ServerInfo.java and
#   NodeState.java
drain:
  notify:
    http:
      url: http://localhost:8080/v1/info/state
      method: PUT
      headers: { Content-Type: application/json, X-Trino-User: admin }
      body: '"SHUTTING_DOWN"'
checks:
  trino:
    http: http://localhost:8080/v1/info
    ready:
      - json: $.starting
        equals: false
      - any:
          - json: $.state
            equals: ACTIVE
          - json: $.state
            exists: false
    drainWhen:
      - json: $.state
        oneOf: [DRAINING, DRAINED, SHUTTING_DOWN]
    idleWhen:
      - not:
          json: $.state
          oneOf: [DRAINING, SHUTTING_DOWN]
        unknown: pass
      - any:
          - json: $.state
            exists: true
          - json: $.coordinator
            equals: true
        unknown: pass
    tests:
      - name: active
        given:
          body: '{"state": "ACTIVE", "coordinator": false, "starting": false}'
        expect: { ready: true, draining: false, idle: true }
      - name: a worker of release 434 says the same while it shuts down
        given:
          body: '{"nodeVersion":{"version":"434"},"environment":"test","coordinator":false,"starting":false,"uptime":"6.66s"}'
        expect: { ready: true, draining: false, idle: false }
      - name: a coordinator of release 434 is not waited for
        given:
          body: '{"nodeVersion":{"version":"434"},"environment":"test","coordinator":true,"starting":false,"uptime":"6.66s"}'
        expect: { ready: true, draining: false, idle: true }
      - name: active but still starting
        given:
          body: '{"state": "ACTIVE", "starting": true}'
        expect: { ready: false, draining: false }
      - name: draining
        given:
          body: '{"state": "DRAINING", "starting": false}'
        expect: { ready: false, draining: true, idle: false }
      - name: shutting down
        given:
          body: '{"state": "SHUTTING_DOWN", "starting": false}'
        expect: { ready: false, draining: true, idle: false }
      - name: any other state is unready
        given:
          body: '{"state": "INACTIVE", "starting": false}'
        expect: { ready: false, draining: false }
      - name: an HTML error page
        given:
          status: 502
          body: '<html><h1>Something went wrong</h1></html>'
        expect: { ready: false, draining: false }
