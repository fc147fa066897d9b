apiVersion: v2
name: probeshim
description: Adds the probeshim sidecar, probes, hooks and load balancer checks to your own chart
type: library
version: 0.3.0
appVersion: 0.3.0
kubeVersion: ">=1.29.0-0"
keywords: [health-check, sidecar, readiness, drain]
annotations:
  licenses: Apache-2.0
