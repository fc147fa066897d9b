# Prometheus alerts for probeshim. Targets need `namespace` and `pod` labels, which a PodMonitor
# gives them. Only a workload that has no passing pod is critical.
groups:
  - name: probeshim
    rules:
      # A pod's name less its ordinal, or less the suffixes that its controller made up.
      - alert: ProbeshimWorkloadUnready
        expr: |
          max by (namespace, workload, check) (
            label_replace(
              probeshim_check_passing{probe="ready"}, "workload", "$1", "pod",
              "(.+?)(-[0-9]+|(-[bcdfghjklmnpqrstvwxz24-9]{6,10})?-[bcdfghjklmnpqrstvwxz24-9]{5})?"
            )
            unless on (namespace, pod) probeshim_draining == 1
          ) == 0
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: A check fails on every pod of a workload.
          description: >-
            Check {{ $labels.check }} has failed on every pod of
            {{ $labels.namespace }}/{{ $labels.workload }} for 5 minutes, so none is ready.
            Look for a dependency that they share. The probeshim container's log has the reason.

      - alert: ProbeshimPodUnready
        expr: |
          max by (namespace, pod, check) (probeshim_check_passing{probe="ready"}) == 0
          unless on (namespace, pod) probeshim_draining == 1
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: A check has kept a pod unready for 15 minutes.
          description: >-
            Check {{ $labels.check }} fails. For the reason, run
            `kubectl -n {{ $labels.namespace }} exec {{ $labels.pod }} -c probeshim -- /probeshim status`.

      # Counts answers, not the gauge: a `live` list also fails while the app starts, but the
      # kubelet does not ask then.
      - alert: ProbeshimLivenessFailing
        expr: |
          sum by (namespace, pod) (increase(probeshim_probes_total{probe="live", code="503"}[15m])) > 5
        labels:
          severity: warning
        annotations:
          summary: Liveness probes fail often enough to restart the app.
          description: >-
            {{ $value | printf "%.0f" }} liveness probes failed in 15 minutes. The reason outlasts the app's restart: run
            `kubectl -n {{ $labels.namespace }} exec {{ $labels.pod }} -c probeshim -- /probeshim status`.

      - alert: ProbeshimCheckFlapping
        expr: |
          sum by (namespace, pod, check) (increase(probeshim_check_changes_total{probe="ready"}[30m])) > 8
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: A pod keeps leaving and rejoining its Service.
          description: >-
            Check {{ $labels.check }} of {{ $labels.namespace }}/{{ $labels.pod }} changed its verdict
            {{ $value | printf "%.0f" }} times in 30 minutes. If the failures are harmless, set `failAfter`.

      # `failAfter` can hide these from the other alerts until they are continuous.
      - alert: ProbeshimFetchesTimingOut
        expr: |
          sum by (namespace, pod, check) (rate(probeshim_fetch_failures_total{kind=~"timeout|slow"}[10m]))
            / sum by (namespace, pod, check) (rate(probeshim_fetch_duration_seconds_count[10m])) > 0.1
          and on (namespace, pod, check) max_over_time(probeshim_check_passing{probe="ready"}[10m]) == 1
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: A status endpoint is often too slow.
          description: >-
            {{ $value | humanizePercentage }} of the fetches of check {{ $labels.check }} in
            {{ $labels.namespace }}/{{ $labels.pod }} time out. Look for CPU throttling or a slow
            dependency, or give the check an `interval` and a longer `timeout`.

      - alert: ProbeshimConfigRejected
        expr: count by (namespace) (probeshim_config_rejected == 1)
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: Sidecars have rejected an edited config.
          description: >-
            {{ $value }} in {{ $labels.namespace }} still run an older one, but a pod that starts now has
            none to fall back on. Query `probeshim_config_rejected == 1` for the pods; their log says why.

      # A pod that is being deleted may be gone before a scrape sees this, so it undercounts.
      - alert: ProbeshimDrainTimedOut
        expr: |
          sum by (namespace) (increase(probeshim_drains_total{result="timeout"}[1h])) > 0
        labels:
          severity: info
        annotations:
          summary: A drain ran out of time, so requests may have been cut.
          description: >-
            A pod in {{ $labels.namespace }} stopped waiting for a load balancer or an open connection.
            Its log says which. Raise `drain.timeout`, or make the balancer check more often.

      - alert: ProbeshimPodLeftDraining
        expr: max by (namespace, pod) (probeshim_drain_over) == 1
        for: 2h
        labels:
          severity: warning
        annotations:
          summary: A pod was drained two hours ago and still takes no traffic.
          description: >-
            Run `probeshim resume` in {{ $labels.namespace }}/{{ $labels.pod }}, or clear what its
            `drainWhen` watches. `probeshim status` names the cause.

      # Job names vary, so a sidecar is a target that has lately served build_info.
      - alert: ProbeshimSidecarDown
        expr: |
          max by (namespace, pod) (
            up == 0 and on (namespace, pod, job, instance) last_over_time(probeshim_build_info[6h])
          )
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: A sidecar does not answer.
          description: >-
            Prometheus cannot reach the sidecar of {{ $labels.namespace }}/{{ $labels.pod }}. If the kubelet
            cannot either, the pod is unready and its liveness probe will restart the app.
