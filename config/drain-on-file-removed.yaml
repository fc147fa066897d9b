# Drain when a file is removed: the pod serves only while the file exists.
#
# The volume outlives the app's container, so a restarted app would find the file missing and stay
# unready. The manifest therefore creates the file in a postStart hook, which runs at each start of
# the app. An init container would run only once for the pod.
#
#   probeshim inject -c config/drain-on-file-removed.yaml --image IMAGE \
#     < config/manifests/drain-on-file-removed.yaml
checks:
  app:
    http: http://localhost:8080/status
  semaphore:
    file: /run/app/in-service
    drainWhen:
      - exists: false
    tests:
      - name: the file is there, however old
        given: { age: 24h }
        expect: { draining: false }
      - name: no file drains
        given: { exists: false }
        expect: { draining: true }
