# Take one pod out of service by hand, without deleting it:
#
#   kubectl annotate pod POD example.com/drain=true   # drain
#   kubectl annotate pod POD example.com/drain-       # serve again
#
# The downward API writes the annotation to a file, so this needs no RBAC. The drain lasts
# through restarts of the app and of the sidecar.
#
#   probeshim inject -c config/drain-on-annotation.yaml --image IMAGE \
#     < config/manifests/drain-on-annotation.yaml
checks:
  app:
    http: http://localhost:8080/status
  annotation:
    file: /etc/podinfo/drain
    drainWhen:
      # Compare the content, because the file exists, empty, even without the annotation.
      - equals: true
    tests:
      - name: no annotation
        given: { body: "" }
        expect: { draining: false }
      - name: true drains
        given: { body: "true" }
        expect: { draining: true }
      - name: false does not
        given: { body: "false" }
        expect: { draining: false }
