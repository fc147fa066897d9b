# Drain while the app's status page carries the header `X-Draining: true`.
#
# The pod serves again as soon as the header is gone, such as after the app restarts.
#
#   probeshim inject -c config/drain-on-header.yaml --image IMAGE < config/manifests/app.yaml
checks:
  app:
    http: http://localhost:8080/status
    ready:
      - status: 2xx
    drainWhen:
      - header: X-Draining
        equals: true
    tests:
      - name: no header
        given: { status: 200 }
        expect: { ready: true, draining: false }
      - name: the header drains, although the status is 200
        given:
          headers: { x-draining: "true" }
        expect: { ready: false, draining: true }
      - name: its value matters
        given:
          headers: { x-draining: "false" }
        expect: { ready: true, draining: false }
