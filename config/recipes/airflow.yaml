# Airflow API server: ready when its database is healthy
#
# Airflow answers 200 whatever its health is, so the rule reads the body. The rule ignores the
# scheduler, the triggerer and the DAG processor, because the API server works without them.
#
# You supply: on Airflow 2, a URL with the path /health.
# Source: github.com/apache/airflow, logging-monitoring/check-health.rst
checks:
  airflow:
    http:
      url: http://localhost:8080/api/v2/monitor/health
      # The health page waits for the database; the version needs none.
      alivePath: /api/v2/version
    ready:
      - json: $.metadatabase.status
        equals: healthy
    tests:
      - name: healthy
        given:
          body: '{"metadatabase": {"status": "healthy"}, "triggerer": {"status": null}}'
        expect: { ready: true }
      - name: the scheduler does not matter
        given:
          body: |
            {"metadatabase":{"status":"healthy"},
             "scheduler":{"status":"unhealthy","latest_scheduler_heartbeat":null,"detailed_status":"down","instances":null}}
        expect: { ready: true }
      - name: a lost database comes with a 200
        given:
          body: '{"metadatabase": {"status": "unhealthy"}, "scheduler": {"status": "healthy"}}'
        expect: { ready: false }
      - name: an HTML error page
        given:
          status: 502
          body: '<html><h1>Something went wrong</h1></html>'
        expect: { ready: false }
