# Input for `probeshim inject -c config/drain-on-node-taint.yaml`.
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
  name: my-app-read-nodes
rules:
  # RBAC cannot say "only this pod's node", so the pod may read any node.
  - apiGroups: [""]
    resources: [nodes]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: my-app-read-nodes
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: my-app-read-nodes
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
