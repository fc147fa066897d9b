# Drain when a file appears: the app, or a script in its container, touches it before a shutdown.
#
# The volume outlives the app's container, so a restarted app finds its predecessor's file.
# Two things keep that from leaving the pod unready: the manifest removes the file at each
# start, and a file that has not been touched for five minutes no longer counts. To hold a
# pod out of service for longer, use drain-on-annotation.yaml.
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
