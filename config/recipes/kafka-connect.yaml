# Kafka Connect: ready when a connector and all its tasks run
#
# Every state comes with a 200, and the connector can say RUNNING while its tasks have
# failed or it has none. Restarting the worker mends no failed task's cause, undoes no
# pause and starts a rebalance.
# You supply: the connector's name, in the environment variable KAFKA_CONNECTOR or in
#   your own URL.
# Warning: the status is the cluster's, so all workers go unready together. That hides
#   the REST API that creates, resumes and restarts the connector from the Service. Give
#   it a Service with publishNotReadyAddresses.
# Source: https://docs.confluent.io/platform/7.1/connect/monitoring.html
# Source: github.com/apache/kafka, AbstractStatus.java
checks:
  kafka-connect:
    http:
      url: http://localhost:8083/connectors/${KAFKA_CONNECTOR}/status
      # The root page needs neither the brokers nor a rebalance to end.
      alivePath: /
    ready:
      - json: $.connector.state
        equals: RUNNING
      - json: $.tasks[*].state
        equals: RUNNING
    live:
      - status: any
    tests:
      - name: everything runs
        given:
          body: '{"connector": {"state": "RUNNING"}, "tasks": [{"state": "RUNNING"}, {"state": "RUNNING"}]}'
        expect: { ready: true, live: true }
      - name: one task has failed
        given:
          body: '{"connector": {"state": "RUNNING"}, "tasks": [{"state": "FAILED"}, {"state": "RUNNING"}]}'
        expect: { ready: false, live: true }
      - name: no tasks
        given:
          body: '{"connector": {"state": "RUNNING"}, "tasks": []}'
        expect: { ready: false, live: true }
      - name: the connector has failed but a task runs
        given:
          body: '{"connector": {"state": "FAILED"}, "tasks": [{"state": "RUNNING"}]}'
        expect: { ready: false, live: true }
      - name: no such connector
        given:
          status: 404
          body: '{"error_code": 404}'
        expect: { ready: false, live: true }
      - name: an HTML error page is no reason to restart
        given:
          status: 502
          body: '<html><h1>Something went wrong</h1></html>'
        expect: { ready: false, live: true }
