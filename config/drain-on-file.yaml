# Drain when a file appears: the app, or a script in its container, touches it before a shutdown.
#
# The volume outlives the app's container, so an old file could keep a restarted app unready.
# The manifest therefore removes the file at each start of the app. The rule also ignores a file that
# is over five minutes old. To keep a pod out of service for longer, use drain-on-annotation.yaml.
#
#   probeshim inject -c config/drain-on-file.yaml --image IMAGE < config/manifests/drain-on-file.yaml
checks:
  app:
    http: http://localhost:8080/status
  semaphore:
    file: /run/app/drain
    drainWhen:
      - newerThan: 5m
    tests:
      - name: no file
        given: { exists: false }
        expect: { draining: false }
      - name: a fresh file drains
        given: { age: 10s }
        expect: { draining: true }
      - name: a forgotten file does not
        given: { age: 6m }
        expect: { draining: false }
