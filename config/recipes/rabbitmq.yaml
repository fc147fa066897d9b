# RabbitMQ: ready when the node runs, also during an alarm
#
# A memory or disk alarm blocks the whole cluster's publishers until consumers have relieved it,
# so they must be able to connect. RabbitMQ's own operator keeps such a node ready too.
# `rabbitmq-upgrade drain` closes this port, and a restart would end the maintenance, so
# silence is no reason to restart.
# You supply: the management plugin, and `auth` for a user with a management tag, unless inject
#   finds one. The amqp recipe needs neither. To take a node with an alarm out of service, give
#   `ready: []`.
# You supply: publishNotReadyAddresses on the headless Service, and podManagementPolicy:
#   Parallel on the StatefulSet, since peers must find each other before they are ready.
# Source: github.com/rabbitmq/rabbitmq-server, rabbit_mgmt_wm_health_check_local_alarms.erl
# Source: github.com/rabbitmq/cluster-operator, internal/resource/statefulset.go
x-pod:
  sidePort: true
  readyNeedsPeers: true
  needsLogin: true
  credentials:
    http:
      - password: [RABBITMQ_DEFAULT_PASS]
        user: [RABBITMQ_DEFAULT_USER]
        defaultUser: guest
      - password: [RABBITMQ_PASSWORD]
        user: [RABBITMQ_USERNAME]
        defaultUser: user
checks:
  rabbitmq:
    http:
      url: http://localhost:15672/api/health/checks/local-alarms
      # Checking credentials can wait for a directory; the static index does not.
      alivePath: /
    ready:
      - status: [200, 503]
      - any:
          - json: $.status
            equals: ok
          - json: $.alarms[*].resource
            exists: true
    tests:
      - name: no alarm
        given:
          body: '{"status": "ok"}'
        expect: { ready: true }
      - name: consumers must reach a node with an alarm
        given:
          status: 503
          body: '{"status": "failed", "alarms": [{"resource": "memory"}]}'
        expect: { ready: true }
      - name: any other failure
        given:
          status: 503
          body: '{"status": "failed", "reason": "timeout"}'
        expect: { ready: false }
      - name: no credentials
        given:
          status: 401
          body: ''
        expect: { ready: false }
      - name: an HTML error page
        given:
          status: 502
          body: '<html><h1>Something went wrong</h1></html>'
        expect: { ready: false }
