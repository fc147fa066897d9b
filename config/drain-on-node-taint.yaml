# Drain as soon as an autoscaler marks this pod's node for removal, before the eviction comes.
#
# Most pods should not use this: an evicted pod already drains, as any deleted pod does.
# Risk: this drain ignores PodDisruptionBudgets. Every replica on a tainted node stops serving at
#   once, before a replacement exists. If all replicas are on such nodes, that is an outage.
#
# A cordon does not drain the pod, because operators often cordon every node at once. The `node`
# check has only a `drainWhen` list, so an outage of the API server fails no probe.
#
#   probeshim inject -c config/drain-on-node-taint.yaml --image IMAGE \
#     < config/manifests/drain-on-node-taint.yaml
checks:
  app:
    http: http://localhost:8080/status
  node:
    # inject sets NODE_NAME from the downward API.
    kubernetes: /api/v1/nodes/${NODE_NAME}
    # Each pod makes one API request per interval.
    interval: 30s
    drainWhen:
      - json: $.spec.taints[*].key
        oneOf: [ToBeDeletedByClusterAutoscaler, karpenter.sh/disrupted]
        count: { min: 1 }
    tests:
      - name: no taints
        given:
          body: { spec: {} }
        expect: { draining: false }
      - name: a cordon is no drain
        given:
          body:
            spec:
              unschedulable: true
              taints: [{ key: node.kubernetes.io/unschedulable, effect: NoSchedule }]
        expect: { draining: false }
      - name: a candidate for removal is only a hint
        given:
          body:
            spec:
              taints: [{ key: DeletionCandidateOfClusterAutoscaler, effect: PreferNoSchedule }]
        expect: { draining: false }
      - name: one such taint among others drains
        given:
          body:
            spec:
              taints:
                - { key: dedicated, value: web, effect: NoSchedule }
                - { key: karpenter.sh/disrupted, effect: NoSchedule }
        expect: { draining: true }
