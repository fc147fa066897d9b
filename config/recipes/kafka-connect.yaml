# Kafka Connect: ready unless a connector or a task has failed
#
# Every state comes with a 200, and the connector can say RUNNING while its tasks have
# failed or it has none. The status is the whole cluster's, and connectors are managed through
# the Service. So a worker is ready while the connector is paused, stopped, being moved or yet
# to be created.
# You supply: the connector's name, in the environment variable KAFKA_CONNECTOR or in
#   your own URL.
# Warning: a failure makes all workers unready, which halts a rollout that caused it. To
#   restart the connector then, call a pod.
# Warning: a worker that loses its brokers goes on giving the last status, and stays ready.
# Source: https://docs.confluent.io/platform/7.1/connect/monitoring.html
# Source: github.com/apache/kafka, AbstractStatus.java
checks:
  kafka-connect:
    http:
      url: http://localhost:8083/connectors/${KAFKA_CONNECTOR}/status
      # The root page needs neither the brokers nor a rebalance to end.
      alivePath: /
    ready:
      - any:
          - all:
              - status: 200
              - json: $.connector.state
                oneOf: [RUNNING, PAUSED, UNASSIGNED, RESTARTING]
              - json: $.tasks[*].state
                oneOf: [RUNNING, PAUSED, UNASSIGNED, RESTARTING]
          # Neither needs to have a task.
          - all:
              - status: 200
              - json: $.connector.state
                oneOf: [PAUSED, STOPPED]
          - all:
              - status: 404
              - json: $.message
                contains: No status found for connector
    tests:
      - name: everything runs
        given:
          body: '{"connector": {"state": "RUNNING"}, "tasks": [{"state": "RUNNING"}, {"state": "RUNNING"}]}'
        expect: { ready: true }
      - name: one task has failed
        given:
          body: '{"connector": {"state": "RUNNING"}, "tasks": [{"state": "FAILED"}, {"state": "RUNNING"}]}'
        expect: { ready: false }
      - name: no tasks
        given:
          body: '{"connector": {"state": "RUNNING"}, "tasks": []}'
        expect: { ready: false }
      - name: the connector has failed but a task runs
        given:
          body: '{"connector": {"state": "FAILED"}, "tasks": [{"state": "RUNNING"}]}'
        expect: { ready: false }
      - name: a paused connector is resumed through the Service
        given:
          body: '{"connector": {"state": "PAUSED"}, "tasks": [{"state": "PAUSED"}]}'
        expect: { ready: true }
      - name: a stopped connector has no tasks
        given:
          body: '{"connector": {"state": "STOPPED"}, "tasks": []}'
        expect: { ready: true }
      - name: a task moves while another worker is replaced
        given:
          body: '{"connector": {"state": "RUNNING"}, "tasks": [{"state": "RUNNING"}, {"state": "UNASSIGNED"}]}'
        expect: { ready: true }
      - name: the connector is yet to be created
        given:
          status: 404
          body: '{"error_code": 404, "message": "No status found for connector orders"}'
        expect: { ready: true }
      - name: any other 404
        given:
          status: 404
          body: '{"error_code": 404, "message": "HTTP 404 Not Found"}'
        expect: { ready: false }
      - name: a worker that is starting gives an HTML 404
        given:
          status: 404
          body: '<html><body><h2>HTTP ERROR 404 Not Found</h2></body></html>'
        expect: { ready: false }
      - name: an HTML error page
        given:
          status: 502
          body: '<html><h1>Something went wrong</h1></html>'
        expect: { ready: false }
