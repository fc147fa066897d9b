# Drain while the app's status page announces a shutdown.
#
# The pod serves again as soon as the page says something else, so a restarted app
# needs no help. If the page cannot be fetched, the drain stays as it was.
#
#   probeshim inject -c config/drain-on-body.yaml --image IMAGE < config/manifests/app.yaml
checks:
  app:
    http: http://localhost:8080/status
    ready:
      - json: $.state
        equals: RUNNING
    drainWhen:
      - json: $.shuttingDown
        equals: true
    tests:
      - name: running
        given:
          body: '{"state": "RUNNING", "shuttingDown": false}'
        expect: { ready: true, draining: false }
      - name: the announcement drains, whatever the status code
        given:
          status: 503
          body: '{"state": "RUNNING", "shuttingDown": true}'
        expect: { ready: false, draining: true }
      - name: a page without the field is no announcement
        given:
          body: '{"state": "RUNNING"}'
        expect: { ready: true, draining: false }
