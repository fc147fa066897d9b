# A log shipper with Prometheus metrics: restart it once records have been buffered for ten minutes
# and no attempt was made to send any.
#
# The counter includes failed attempts. A counter of successes alone would restart every shipper
# whenever the destination is down.
#
#   probeshim inject -c config/stuck-counter.yaml --image IMAGE < config/manifests/app.yaml
checks:
  shipper:
    http: http://localhost:8080/metrics
    failAfter: 10m
    ready: false
    live:
      - any:
          - { metric: shipper_buffered_records, equals: 0 }
          - { metric: shipper_send_attempts_total, changed: true }
    tests:
      - name: idle
        earlier: &idle
          body: |
            shipper_buffered_records 0
            shipper_send_attempts_total{result="ok"} 50
        given: *idle
        expect: { live: true }
      - name: the destination is down
        earlier: &buffering
          body: |
            shipper_buffered_records 900
            shipper_send_attempts_total{result="ok"} 50
            shipper_send_attempts_total{result="error"} 1
        given:
          body: |
            shipper_buffered_records 950
            shipper_send_attempts_total{result="ok"} 50
            shipper_send_attempts_total{result="error"} 2
        expect: { live: true }
      - name: stuck
        earlier: *buffering
        given: *buffering
        expect: { live: false }
