# Drain when a file is removed: the pod serves only while the file exists.
#
# The volume outlives the app's container, so the file must be made at each start of the app,
# or a restarted app would stay unready. The manifest does that in a postStart hook. An init
# container would not do: it runs once per pod.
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
