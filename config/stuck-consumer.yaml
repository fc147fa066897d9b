# A queue consumer that still says UP when it has stopped working: restart it once work has waited
# for five minutes and none was done. An empty queue is never a reason to restart.
#
#   probeshim inject -c config/stuck-consumer.yaml --image IMAGE < config/manifests/app.yaml

# Save Spring Boot's thread dump. `probeshim evidence` prints it after the restart.
onRestart:
  http:
    url: http://localhost:8080/actuator/threaddump
    headers: { Accept: text/plain }
checks:
  progress:
    http: http://localhost:8080/status
    # Set this to longer than the longest job.
    failAfter: 5m
    ready: false
    live:
      - any:
          - { json: $.queued, equals: 0 }
          - { json: $.done, changed: true }
    tests:
      - name: idle
        earlier: { body: { queued: 0, done: 7 } }
        given: { body: { queued: 0, done: 7 } }
        expect: { live: true }
      - name: working
        earlier: { body: { queued: 4, done: 7 } }
        given: { body: { queued: 4, done: 9 } }
        expect: { live: true }
      - name: stuck
        earlier: { body: { queued: 4, done: 7 } }
        given: { body: { queued: 6, done: 7 } }
        expect: { live: false }
