# An operator that is ready only when its CustomResourceDefinitions exist and are Established.
#
# Listing CRDs is costly, so the `crds` check runs in the background, and probes get its last result.
# The app's own page is cheap, so each probe fetches it. Only the `app` check has a `live` list, so an
# outage of the API server never restarts the app.
#
#   probeshim inject -c config/crds-established.yaml --image IMAGE \
#     < config/manifests/crds-established.yaml
checks:
  app:
    http: http://localhost:8080/status
    live:
      - status: 2xx
  crds:
    kubernetes: /apis/apiextensions.k8s.io/v1/customresourcedefinitions?labelSelector=app.kubernetes.io/part-of=my-app&limit=50
    interval: 60s
    ready:
      # Set this to the number of CRDs that the operator ships.
      - json: $.items[*]
        count: { min: 2 }
      # Every CRD must be Established. A CRD with no status yet fails this rule too.
      - json: $.items[?!@.status.conditions[?@.type == 'Established' && @.status == 'True']]
        exists: false
    tests:
      - name: both are established
        given:
          body:
            items:
              - &established
                status:
                  conditions:
                    - { type: NamesAccepted, status: "True" }
                    - { type: Established, status: "True" }
              - *established
        expect: { ready: true }
      - name: one is missing
        given:
          body: { items: [*established] }
        expect: { ready: false }
      - name: one has a name that is taken
        given:
          body:
            items:
              - *established
              - status:
                  conditions:
                    - { type: NamesAccepted, status: "False" }
                    - { type: Established, status: "False" }
        expect: { ready: false }
      - name: one was made a moment ago
        given:
          body: { items: [*established, { status: { conditions: null } }] }
        expect: { ready: false }
      - name: the RBAC is missing
        given:
          status: 403
          body: { kind: Status, reason: Forbidden }
        expect: { ready: false }
