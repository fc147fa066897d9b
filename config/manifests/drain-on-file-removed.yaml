# Input for `probeshim inject -c config/drain-on-file-removed.yaml`, which mounts the volume in
# the sidecar.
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
          lifecycle:
            # At each start, so that a restarted app is put back in service.
            postStart:
              exec:
                command: [touch, /run/app/in-service]
          volumeMounts:
            - { name: semaphore, mountPath: /run/app }
      volumes:
        - name: semaphore
          emptyDir: {}
