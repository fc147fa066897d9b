# Airflow web server: ready when its database is healthy
#
# The status is 200 whatever the body says. The scheduler, the triggerer and the DAG
# processor run elsewhere, and the web server serves without them.
# You supply: on Airflow 3, the URL with the path /api/v2/monitor/health.
# Source: github.com/apache/airflow, logging-monitoring/check-health.rst
checks:
  airflow:
    http:
      url: http://localhost:8080/health
      # The health page waits for the database; the version needs none.
      alivePath: /api/v1/version
    ready:
      - json: $.metadatabase.status
        equals: healthy
    live:
      - status: any
    tests:
      - name: healthy
        given:
          body: '{"metadatabase": {"status": "healthy"}, "triggerer": {"status": null}}'
        expect: { ready: true, live: true }
      - name: the scheduler does not matter
        given:
          body: '{"metadatabase": {"status": "healthy"}, "scheduler": {"status": "unhealthy"}}'
        expect: { ready: true, live: true }
      - name: a lost database comes with a 200
        given:
          body: '{"metadatabase": {"status": "unhealthy"}, "scheduler": {"status": "healthy"}}'
        expect: { ready: false, live: true }
      - name: an HTML error page is no reason to restart
        given:
          status: 502
          body: '<html><h1>Something went wrong</h1></html>'
        expect: { ready: false, live: true }
