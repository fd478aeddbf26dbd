apiVersion: v1
kind: Namespace
metadata:
  name: flowpen
  labels:
    pod-security.kubernetes.io/enforce: restricted
    pod-security.kubernetes.io/warn: restricted
---
# Keep nothing else here: a worker may start pods in it, and so could read any Secret in it.
apiVersion: v1
kind: Namespace
metadata:
  name: flowpen-sandboxes
  labels:
    pod-security.kubernetes.io/enforce: restricted
