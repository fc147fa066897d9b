replicas: 2
# Any image with BusyBox. It runs the app and the test.
image: busybox:1.37
imagePullSecrets: []
podAnnotations: {}
podSecurityContext: {}
resources:
  requests: {cpu: 10m, memory: 8Mi}
  limits: {memory: 32Mi}

service:
  # aws-nlb and azure-lb need LoadBalancer.
  type: ClusterIP
  annotations: {}
# gke, aws-alb and azure-agic need one.
ingress:
  enabled: false
  className: ""
  annotations: {}

# ../probeshim/values.yaml explains these, and the rest.
probeshim:
  name: '{{ include "demo.name" . }}'
  serviceName: '{{ include "demo.name" . }}'
  serviceAccountName: '{{ include "demo.name" . }}'
  appPorts: [8080]
  config: |
    checks:
      app:
        http: http://localhost:8080/status
        ready:
          - json: $.state
            equals: RUNNING
        live:
          - not:
              json: $.state
              equals: ERROR
            unknown: pass
        drainWhen:
          - json: $.state
            equals: STOPPING
