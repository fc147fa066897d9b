# RabbitMQ: ready when the node has no resource alarm
#
# A memory or disk alarm blocks publishers. A restart does not remove its cause, and
# drops every connection.
# You supply: the management plugin, and `auth` for a user with a management tag.
# Warning: an alarm also hides the management UI from the Service, and the node from
#   consumers that would relieve it.
# Warning: peers must find each other before they are ready. Set
#   publishNotReadyAddresses on their headless Service, and podManagementPolicy:
#   Parallel on the StatefulSet.
# Source: github.com/rabbitmq/rabbitmq-server, rabbit_mgmt_wm_health_check_local_alarms.erl
checks:
  rabbitmq:
    http:
      url: http://localhost:15672/api/health/checks/local-alarms
      # Checking credentials can wait for a directory; the static index does not.
      alivePath: /
    ready:
      - json: $.status
        equals: ok
    live:
      - status: any
    tests:
      - name: no alarm
        given:
          body: '{"status": "ok"}'
        expect: { ready: true, live: true }
      - name: a memory alarm
        given:
          status: 503
          body: '{"status": "failed", "alarms": [{"resource": "memory"}]}'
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
