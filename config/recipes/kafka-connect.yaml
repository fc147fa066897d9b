# Kafka Connect: ready unless a connector or a task has failed
#
# Kafka Connect answers 200 in every state. A connector can say RUNNING while its tasks have
# failed, or while it has no tasks, so the rules read the tasks too. You manage connectors
# through the Service, so a worker is ready while the connector is paused, stopped, being moved
# or not yet created.
#
# You supply: the connector's name, in the environment variable KAFKA_CONNECTOR or in your own
#   URL.
# Warning: all workers report the same status, so a failed task makes all of them unready. That
#   halts a rollout that caused the failure. To restart the connector then, call a pod and not
#   the Service.
# Warning: a worker that loses its brokers keeps reporting the last status, so this check still
#   passes. To catch that, add a second check of /health, if your release has that path.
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
          # A paused or stopped connector may have no tasks.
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
