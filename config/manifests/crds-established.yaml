# Input for `probeshim inject -c config/crds-established.yaml`.
# It spells out the RBAC that the check needs. `inject` also derives that, so with it the
# ClusterRole and its binding may be left out.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: my-app
  namespace: default
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: my-app-read-crds
rules:
  # A label selector does not narrow the permission that a list needs.
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    verbs: [list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: my-app-read-crds
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: my-app-read-crds
subjects:
  - kind: ServiceAccount
    name: my-app
    namespace: default
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: my-app
  namespace: default
spec:
  selector:
    matchLabels: { app: my-app }
  template:
    metadata:
      labels: { app: my-app }
    spec:
      serviceAccountName: my-app
      containers:
        - name: app
          image: my-app:1.0
          ports:
            - containerPort: 8080
