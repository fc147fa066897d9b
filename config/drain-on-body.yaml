# Drain while the app's status page announces a shutdown.
#
# The pod serves again as soon as the announcement is gone, such as after the app restarts.
# A failed fetch neither starts nor ends the drain.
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
