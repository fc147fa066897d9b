# Input for `probeshim inject -c config/drain-on-file.yaml`, which mounts the volume in the sidecar.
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
            # A restarted app must not inherit its predecessor's file.
            postStart:
              exec:
                command: [rm, -f, /run/app/drain]
          volumeMounts:
            - { name: semaphore, mountPath: /run/app }
      volumes:
        - name: semaphore
          emptyDir: {}
