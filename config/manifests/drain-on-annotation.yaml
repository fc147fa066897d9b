# Input for `probeshim inject -c config/drain-on-annotation.yaml`, which mounts the volume in the
# sidecar. It finds the volume by the file's name.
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
          ports:
            - containerPort: 8080
      volumes:
        - name: podinfo
          downwardAPI:
            items:
              - path: drain
                fieldRef:
                  fieldPath: metadata.annotations['example.com/drain']
