# Older RabbitMQ: ready when the all-in-one node check says ok
#
# Prefer the amqp or rabbitmq recipe. RabbitMQ has deprecated this endpoint, which queries every
# channel and queue, and fails under load and during an alarm. Older releases report a failure
# with a 200. Set an `interval` to reduce the load on a busy broker.
#
# `rabbitmq-upgrade drain` closes this port on purpose, so this recipe never restarts the
# broker.
#
# You supply: the management plugin, and `auth` for a user with a management tag, unless inject
#   finds the credentials.
# You supply: publishNotReadyAddresses on the headless Service, and podManagementPolicy:
#   Parallel on the StatefulSet. The replicas must reach each other before they can be ready.
# Source: github.com/rabbitmq/rabbitmq-server, rabbit_mgmt_wm_healthchecks.erl
# Source: https://github.com/rabbitmq/rabbitmq-management/issues/844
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
  rabbitmq-legacy:
    http:
      url: http://localhost:15672/api/healthchecks/node
      # A busy broker answers the check late; its static index does not wait.
      alivePath: /
    ready:
      - json: $.status
        equals: ok
    tests:
      - name: ok
        given:
          body: '{"status": "ok"}'
        expect: { ready: true }
      - name: a failure with a 200
        given:
          body: '{"status": "failed", "reason": "broker alarm"}'
        expect: { ready: false }
      - name: a failure with a 503
        given:
          status: 503
          body: '{"status": "failed", "reason": "nodedown"}'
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
