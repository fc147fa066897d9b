# An operator that is ready only when its CustomResourceDefinitions exist and are Established.
#
# Listing CRDs is costly, so that check runs in the background, and probes answer from its last
# result, pass or fail. The app's own page is cheap, and is fetched on each probe. Only the app
# has a `live` list, so trouble with the API server never restarts anything.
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
      # As many as the operator ships.
      - json: $.items[*]
        count: { min: 2 }
      # None that is not Established, which includes one that has no status yet.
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
