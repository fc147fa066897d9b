replicas: 2
# The image that runs the demo app and `helm test`. It must contain BusyBox.
image: busybox:1.37
imagePullSecrets: []
podAnnotations: {}
podSecurityContext: {}
resources:
  requests: {cpu: 10m, memory: 8Mi}
  limits: {memory: 32Mi}

service:
  # Use LoadBalancer if probeshim.balancer is aws-nlb or azure-lb.
  type: ClusterIP
  annotations: {}
# Enable the Ingress if probeshim.balancer is gke, aws-alb or azure-agic.
ingress:
  enabled: false
  className: ""
  annotations: {}

# These values go to the library chart. ../probeshim/values.yaml explains all of them.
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
