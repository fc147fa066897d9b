apiVersion: v2
name: probeshim-demo
description: A tiny web server whose readiness follows the state in its status page
type: application
version: 0.3.0
appVersion: 0.3.0
kubeVersion: ">=1.29.0-0"
dependencies:
  # charts/probeshim is a link to this folder, so no `helm dependency build` is needed.
  - name: probeshim
    version: 0.3.0
    repository: file://../probeshim
