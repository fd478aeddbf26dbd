# Tenants' pods open no connection, not even for DNS. Each takes one, from a worker.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: sandboxes
  namespace: flowpen-sandboxes
spec:
  podSelector: {}
  policyTypes: [Ingress, Egress]
  ingress:
    - from:
        - namespaceSelector:
            matchLabels:
              kubernetes.io/metadata.name: flowpen
          podSelector:
            matchLabels:
              app.kubernetes.io/name: flowpen
              app.kubernetes.io/component: worker
      ports:
        - port: 7870
---
# Room for five workers and five that replace them, each with 100 sandboxes of 4,608 MiB.
apiVersion: v1
kind: ResourceQuota
metadata:
  name: sandboxes
  namespace: flowpen-sandboxes
spec:
  hard:
    pods: "1000"
    limits.memory: 4500Gi
    persistentvolumeclaims: "0"
    services: "0"
---
# Tenants' pods run under this account, which has no rights. Add imagePullSecrets to it.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: sandbox
  namespace: flowpen-sandboxes
automountServiceAccountToken: false
