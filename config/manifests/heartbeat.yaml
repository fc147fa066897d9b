# Input for `probeshim inject -c config/heartbeat.yaml`, which mounts the volume in the sidecar.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: my-app
spec:
  selector:
    matchLabels: { app: my-app }
  template:
    metadata:
      labels: { app: my-app }
    spec:
      containers:
        - name: app
          image: my-app:1.0
          volumeMounts:
            - { name: heartbeat, mountPath: /run/worker }
      volumes:
        - name: heartbeat
          emptyDir: {}
