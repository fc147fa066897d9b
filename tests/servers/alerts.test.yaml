# For `promtool test rules`. A case's name is an alert's, then "fires" or "is quiet".
# Rules are evaluated each minute, and series have a sample each minute.
rule_files: [../../charts/probeshim/files/alerts.yaml]
tests:
  - name: ProbeshimWorkloadUnready fires for a Deployment, a StatefulSet, a DaemonSet and a bare pod
    interval: 1m
    input_series:
      - series: probeshim_check_passing{namespace="shop", pod="web-api-7d4b9c8f6d-x2k9p", check="app", probe="ready"}
        values: 0x9
      - series: probeshim_check_passing{namespace="shop", pod="web-api-5f6c7b9d8-qq7zt", check="app", probe="ready"}
        values: 0x9
      - series: probeshim_check_passing{namespace="shop", pod="db-0", check="app", probe="ready"}
        values: 0x9
      - series: probeshim_check_passing{namespace="shop", pod="db-1", check="app", probe="ready"}
        values: 0x9
      - series: probeshim_check_passing{namespace="shop", pod="agent-k7m2x", check="app", probe="ready"}
        values: 0x9
      - series: probeshim_check_passing{namespace="shop", pod="lone", check="app", probe="ready"}
        values: 0x9
      - series: probeshim_check_passing{namespace="shop", pod="web-6b8d7c9f54-t5w4z", check="app", probe="ready"}
        values: 1x9
      - series: probeshim_check_passing{namespace="other", pod="db-0", check="app", probe="ready"}
        values: 1x9
    promql_expr_test:
      - expr: sum without (alertname, alertstate, severity) (ALERTS{alertname="ProbeshimWorkloadUnready", alertstate="firing"})
        eval_time: 6m
        exp_samples:
          - { labels: '{namespace="shop", workload="web-api", check="app"}', value: 1 }
          - { labels: '{namespace="shop", workload="db", check="app"}', value: 1 }
          - { labels: '{namespace="shop", workload="agent", check="app"}', value: 1 }
          - { labels: '{namespace="shop", workload="lone", check="app"}', value: 1 }

  - name: ProbeshimWorkloadUnready is quiet while one pod passes
    interval: 1m
    input_series:
      - series: probeshim_check_passing{namespace="shop", pod="web-7d4b9c8f6d-x2k9p", check="app", probe="ready"}
        values: 0x9
      - series: probeshim_check_passing{namespace="shop", pod="web-5f6c7b9d8-qq7zt", check="app", probe="ready"}
        values: 1x9
    promql_expr_test:
      - expr: sum without (alertname, alertstate, severity) (ALERTS{alertname="ProbeshimWorkloadUnready", alertstate="firing"})
        eval_time: 9m
        exp_samples: []

  - name: ProbeshimWorkloadUnready is quiet for a workload that was drained
    interval: 1m
    input_series:
      - series: probeshim_check_passing{namespace="shop", pod="web-0", check="app", probe="ready"}
        values: 0x9
      - series: probeshim_draining{namespace="shop", pod="web-0"}
        values: 1x9
    promql_expr_test:
      - expr: sum without (alertname, alertstate, severity) (ALERTS{alertname="ProbeshimWorkloadUnready", alertstate="firing"})
        eval_time: 9m
        exp_samples: []

  - name: ProbeshimWorkloadUnready is quiet during a short start
    interval: 1m
    input_series:
      - series: probeshim_check_passing{namespace="shop", pod="web-0", check="app", probe="ready"}
        values: 0x9
    promql_expr_test:
      - expr: sum without (alertname, alertstate, severity) (ALERTS{alertname="ProbeshimWorkloadUnready", alertstate="firing"})
        eval_time: 4m
        exp_samples: []

  - name: ProbeshimPodUnready fires after 15 minutes
    interval: 1m
    input_series:
      - series: probeshim_check_passing{namespace="shop", pod="web-0", check="app", probe="ready"}
        values: 0x20
      - series: probeshim_draining{namespace="shop", pod="web-0"}
        values: 0x20
      - series: probeshim_check_passing{namespace="shop", pod="web-1", check="app", probe="ready"}
        values: 1x20
    promql_expr_test:
      - expr: sum without (alertname, alertstate, severity) (ALERTS{alertname="ProbeshimPodUnready", alertstate="firing"})
        eval_time: 16m
        exp_samples:
          - { labels: '{namespace="shop", pod="web-0", check="app"}', value: 1 }

  - name: ProbeshimPodUnready is quiet before then
    interval: 1m
    input_series:
      - series: probeshim_check_passing{namespace="shop", pod="web-0", check="app", probe="ready"}
        values: 0x20
    promql_expr_test:
      - expr: sum without (alertname, alertstate, severity) (ALERTS{alertname="ProbeshimPodUnready", alertstate="firing"})
        eval_time: 14m
        exp_samples: []

  - name: ProbeshimPodUnready is quiet while the pod drains
    interval: 1m
    input_series:
      - series: probeshim_check_passing{namespace="shop", pod="web-0", check="app", probe="ready"}
        values: 0x20
      - series: probeshim_draining{namespace="shop", pod="web-0"}
        values: 1x20
    promql_expr_test:
      - expr: sum without (alertname, alertstate, severity) (ALERTS{alertname="ProbeshimPodUnready", alertstate="firing"})
        eval_time: 20m
        exp_samples: []

  - name: ProbeshimLivenessFailing fires on a minute of failures
    interval: 1m
    input_series:
      - series: probeshim_probes_total{namespace="shop", pod="web-0", probe="live", code="503"}
        values: 0x15 6x5
    promql_expr_test:
      - expr: sum without (alertname, alertstate, severity) (ALERTS{alertname="ProbeshimLivenessFailing", alertstate="firing"})
        eval_time: 20m
        exp_samples:
          - { labels: '{namespace="shop", pod="web-0"}', value: 1 }

  - name: ProbeshimLivenessFailing is quiet on a blip, and on other probes
    interval: 1m
    input_series:
      - series: probeshim_probes_total{namespace="shop", pod="web-0", probe="live", code="503"}
        values: 0x15 2x5
      - series: probeshim_probes_total{namespace="shop", pod="web-0", probe="startup", code="503"}
        values: 0+6x20
      - series: probeshim_probes_total{namespace="shop", pod="web-0", probe="live", code="200"}
        values: 0+6x20
    promql_expr_test:
      - expr: sum without (alertname, alertstate, severity) (ALERTS{alertname="ProbeshimLivenessFailing", alertstate="firing"})
        eval_time: 20m
        exp_samples: []

  - name: ProbeshimCheckFlapping fires on a change each minute
    interval: 1m
    input_series:
      - series: probeshim_check_changes_total{namespace="shop", pod="web-0", check="app", probe="ready"}
        values: 0+1x30
    promql_expr_test:
      - expr: sum without (alertname, alertstate, severity) (ALERTS{alertname="ProbeshimCheckFlapping", alertstate="firing"})
        eval_time: 30m
        exp_samples:
          - { labels: '{namespace="shop", pod="web-0", check="app"}', value: 1 }

  - name: ProbeshimCheckFlapping is quiet on a start and one outage
    interval: 1m
    input_series:
      - series: probeshim_check_changes_total{namespace="shop", pod="web-0", check="app", probe="ready"}
        values: 0 1x5 2x5 3x20
    promql_expr_test:
      - expr: sum without (alertname, alertstate, severity) (ALERTS{alertname="ProbeshimCheckFlapping", alertstate="firing"})
        eval_time: 30m
        exp_samples: []

  - name: ProbeshimFetchesTimingOut fires when one fetch in six is late
    interval: 1m
    input_series:
      - series: probeshim_fetch_duration_seconds_count{namespace="shop", pod="web-0", check="app"}
        values: 0+6x40
      - series: probeshim_fetch_failures_total{namespace="shop", pod="web-0", check="app", kind="timeout"}
        values: 0+0.5x40
      - series: probeshim_fetch_failures_total{namespace="shop", pod="web-0", check="app", kind="slow"}
        values: 0+0.5x40
      - series: probeshim_check_passing{namespace="shop", pod="web-0", check="app", probe="ready"}
        values: 1x40
    promql_expr_test:
      - expr: sum without (alertname, alertstate, severity) (ALERTS{alertname="ProbeshimFetchesTimingOut", alertstate="firing"})
        eval_time: 40m
        exp_samples:
          - { labels: '{namespace="shop", pod="web-0", check="app"}', value: 1 }

  - name: ProbeshimFetchesTimingOut is quiet on rare timeouts, and on other failures
    interval: 1m
    input_series:
      - series: probeshim_fetch_duration_seconds_count{namespace="shop", pod="web-0", check="app"}
        values: 0+6x40
      - series: probeshim_fetch_failures_total{namespace="shop", pod="web-0", check="app", kind="timeout"}
        values: 0+0.1x40
      - series: probeshim_fetch_failures_total{namespace="shop", pod="web-0", check="app", kind="refused"}
        values: 0+3x40
      - series: probeshim_check_passing{namespace="shop", pod="web-0", check="app", probe="ready"}
        values: 1x40
    promql_expr_test:
      - expr: sum without (alertname, alertstate, severity) (ALERTS{alertname="ProbeshimFetchesTimingOut", alertstate="firing"})
        eval_time: 40m
        exp_samples: []

  - name: ProbeshimFetchesTimingOut is quiet once the pod is plainly unready
    interval: 1m
    input_series:
      - series: probeshim_fetch_duration_seconds_count{namespace="shop", pod="web-0", check="app"}
        values: 0+6x40
      - series: probeshim_fetch_failures_total{namespace="shop", pod="web-0", check="app", kind="timeout"}
        values: 0+6x40
      - series: probeshim_check_passing{namespace="shop", pod="web-0", check="app", probe="ready"}
        values: 0x40
    promql_expr_test:
      - expr: sum without (alertname, alertstate, severity) (ALERTS{alertname="ProbeshimFetchesTimingOut", alertstate="firing"})
        eval_time: 40m
        exp_samples: []

  - name: ProbeshimConfigRejected fires once for a namespace
    interval: 1m
    input_series:
      - series: probeshim_config_rejected{namespace="shop", pod="web-0"}
        values: 1x9
      - series: probeshim_config_rejected{namespace="shop", pod="web-1"}
        values: 1x9
    promql_expr_test:
      - expr: sum without (alertname, alertstate, severity) (ALERTS{alertname="ProbeshimConfigRejected", alertstate="firing"})
        eval_time: 6m
        exp_samples:
          - { labels: '{namespace="shop"}', value: 1 }

  - name: ProbeshimConfigRejected is quiet once the edit is mended
    interval: 1m
    input_series:
      - series: probeshim_config_rejected{namespace="shop", pod="web-0"}
        values: 1x6 0x3
    promql_expr_test:
      - expr: sum without (alertname, alertstate, severity) (ALERTS{alertname="ProbeshimConfigRejected", alertstate="firing"})
        eval_time: 9m
        exp_samples: []

  - name: ProbeshimDrainTimedOut fires after the pod has gone
    interval: 1m
    input_series:
      - series: probeshim_drains_total{namespace="shop", pod="web-0", result="timeout"}
        values: 0x9 1 stale
    promql_expr_test:
      - expr: sum without (alertname, alertstate, severity) (ALERTS{alertname="ProbeshimDrainTimedOut", alertstate="firing"})
        eval_time: 30m
        exp_samples:
          - { labels: '{namespace="shop"}', value: 1 }

  - name: ProbeshimDrainTimedOut is quiet on a completed drain
    interval: 1m
    input_series:
      - series: probeshim_drains_total{namespace="shop", pod="web-0", result="timeout"}
        values: 0x11
      - series: probeshim_drains_total{namespace="shop", pod="web-0", result="completed"}
        values: 0x9 1 1
    promql_expr_test:
      - expr: sum without (alertname, alertstate, severity) (ALERTS{alertname="ProbeshimDrainTimedOut", alertstate="firing"})
        eval_time: 11m
        exp_samples: []

  - name: ProbeshimPodLeftDraining fires after two hours
    interval: 1m
    input_series:
      - series: probeshim_drain_over{namespace="shop", pod="web-0"}
        values: 1x130
    promql_expr_test:
      - expr: sum without (alertname, alertstate, severity) (ALERTS{alertname="ProbeshimPodLeftDraining", alertstate="firing"})
        eval_time: 121m
        exp_samples:
          - { labels: '{namespace="shop", pod="web-0"}', value: 1 }

  - name: ProbeshimPodLeftDraining is quiet after an hour of maintenance
    interval: 1m
    input_series:
      - series: probeshim_drain_over{namespace="shop", pod="web-0"}
        values: 1x60 0x70
    promql_expr_test:
      - expr: sum without (alertname, alertstate, severity) (ALERTS{alertname="ProbeshimPodLeftDraining", alertstate="firing"})
        eval_time: 121m
        exp_samples: []

  - name: ProbeshimSidecarDown fires when scrapes fail
    interval: 1m
    input_series:
      - series: probeshim_build_info{namespace="shop", pod="web-0", job="probeshim", instance="192.0.2.1:18503"}
        values: 1x4 stale
      - series: up{namespace="shop", pod="web-0", job="probeshim", instance="192.0.2.1:18503"}
        values: 1x4 0x20
    promql_expr_test:
      - expr: sum without (alertname, alertstate, severity) (ALERTS{alertname="ProbeshimSidecarDown", alertstate="firing"})
        eval_time: 20m
        exp_samples:
          - { labels: '{namespace="shop", pod="web-0"}', value: 1 }

  - name: ProbeshimSidecarDown is quiet for a deleted pod, and for another target of the pod
    interval: 1m
    input_series:
      - series: probeshim_build_info{namespace="shop", pod="web-0", job="probeshim", instance="192.0.2.1:18503"}
        values: 1x4 stale
      - series: up{namespace="shop", pod="web-0", job="probeshim", instance="192.0.2.1:18503"}
        values: 1x4 0 stale
      - series: up{namespace="shop", pod="web-0", job="web", instance="192.0.2.1:8080"}
        values: 0x20
    promql_expr_test:
      - expr: sum without (alertname, alertstate, severity) (ALERTS{alertname="ProbeshimSidecarDown", alertstate="firing"})
        eval_time: 20m
        exp_samples: []
