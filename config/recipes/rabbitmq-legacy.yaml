# Older RabbitMQ: ready when the all-in-one node check says ok
#
# Use the rabbitmq recipe where the broker has /api/health/checks. This check is
# deprecated: it queries every channel and queue, and fails falsely under load. Older
# releases report a failure with a 200. Set an `interval` to spare a busy broker.
# You supply: the management plugin, and `auth` for a user with a management tag.
# Warning: peers must find each other before they are ready. Set
#   publishNotReadyAddresses on their headless Service, and podManagementPolicy:
#   Parallel on the StatefulSet.
# Source: github.com/rabbitmq/rabbitmq-server, rabbit_mgmt_wm_healthchecks.erl
# Source: https://github.com/rabbitmq/rabbitmq-management/issues/844
checks:
  rabbitmq-legacy:
    http:
      url: http://localhost:15672/api/healthchecks/node
      # A busy broker answers the check late; its static index does not wait.
      alivePath: /
    ready:
      - json: $.status
        equals: ok
    live:
      - status: any
    tests:
      - name: ok
        given:
          body: '{"status": "ok"}'
        expect: { ready: true, live: true }
      - name: a failure with a 200
        given:
          body: '{"status": "failed", "reason": "broker alarm"}'
        expect: { ready: false, live: true }
      - name: a failure with a 503
        given:
          status: 503
          body: '{"status": "failed", "reason": "nodedown"}'
        expect: { ready: false, live: true }
      - name: no credentials
        given:
          status: 401
          body: ''
        expect: { ready: false, live: true }
      - name: an HTML error page is no reason to restart
        given:
          status: 502
          body: '<html><h1>Something went wrong</h1></html>'
        expect: { ready: false, live: true }
