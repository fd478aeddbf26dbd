# Only workers talk to Kubernetes, and only in the sandboxes' namespace.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: worker
  namespace: flowpen
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: worker
  namespace: flowpen-sandboxes
rules:
  - apiGroups: [""]
    resources: [pods]
    verbs: [create, get, delete]
  # A worker's pods belong to its lease, so that they go when it dies.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create, patch, list, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: worker
  namespace: flowpen-sandboxes
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: worker
subjects:
  - kind: ServiceAccount
    name: worker
    namespace: flowpen
