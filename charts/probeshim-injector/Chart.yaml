apiVersion: v2
name: probeshim-injector
description: Adds the probeshim sidecar to each pod that has the label probeshim/inject
type: application
version: 0.3.0
appVersion: 0.3.0
kubeVersion: ">=1.29.0-0"
keywords: [health-check, sidecar, injector, webhook]
annotations:
  licenses: Apache-2.0
