# RabbitMQ: ready when the node runs, also during an alarm
#
# A memory or disk alarm blocks all publishers in the cluster until consumers have relieved it.
# Consumers must be able to connect, so a node with an alarm is ready. RabbitMQ's own operator
# does the same. To make such a node unready, give `ready: []`.
#
# `rabbitmq-upgrade drain` closes this port for maintenance. A restart would end the
# maintenance, so this recipe never restarts the broker.
#
# You supply: the management plugin, and `auth` for a user with a management tag, unless inject
#   finds the credentials. The amqp recipe needs neither.
# You supply: publishNotReadyAddresses on the headless Service, and podManagementPolicy:
#   Parallel on the StatefulSet. The replicas must reach each other before they can be ready.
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
