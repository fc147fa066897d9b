# Kibana: ready when its overall status is available or degraded
#
# Version 8 and later report a level. Earlier versions report a colour, and can say red with a
# 200. This recipe never restarts Kibana, because the usual cause of a bad status is
# Elasticsearch or a migration.
#
# You supply: the full URL, if Kibana serves under a base path. Add `auth` if your release
#   answers 401 without it.
# You supply: the setting elasticsearch.hosts, which charts usually set. Without it Kibana waits
#   for its interactive setup, which you can reach with `kubectl port-forward`.
# Source: github.com/elastic/kibana, core-status-server-internal: routes/status.ts and
#   legacy_status.ts
checks:
  kibana:
    http:
      url: http://localhost:5601/api/status
      # Checking credentials waits for Elasticsearch; a static file does not.
      alivePath: /ui/favicons/favicon.svg
    ready:
      - any:
          - json: $.status.overall.level
            oneOf: [available, degraded]
          - json: $.status.overall.state
            oneOf: [green, yellow]
    tests:
      - name: available
        given:
          body: '{"status": {"overall": {"level": "available"}}}'
        expect: { ready: true }
      - name: degraded still serves
        given:
          body: '{"status": {"overall": {"level": "degraded"}}}'
        expect: { ready: true }
      - name: unavailable can come with a 200
        given:
          body: '{"status": {"overall": {"level": "unavailable"}}}'
        expect: { ready: false }
      - name: green on an older release
        given:
          body: '{"status": {"overall": {"state": "green"}}}'
        expect: { ready: true }
      - name: red on an older release
        given:
          body: '{"status": {"overall": {"state": "red"}}}'
        expect: { ready: false }
      - name: starting
        given:
          status: 503
          body: 'Kibana server is not ready yet'
        expect: { ready: false }
      - name: an HTML error page
        given:
          status: 502
          body: '<html><h1>Something went wrong</h1></html>'
        expect: { ready: false }
