apiVersion: apps/v1
kind: Deployment
metadata:
  name: worker
  namespace: flowpen
spec:
  replicas: 2
  strategy:
    rollingUpdate:
      maxUnavailable: 0
  selector:
    matchLabels: &labels
      app.kubernetes.io/name: flowpen
      app.kubernetes.io/component: worker
  template:
    metadata:
      labels: *labels
    spec:
      serviceAccountName: worker
      # Longer than FLOWPEN_DRAIN_S, which is longer than a run's 600 s.
      terminationGracePeriodSeconds: 630
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: *labels
      containers:
        - name: flowpen
          command: [flowpen, worker, --host, 0.0.0.0, --port, "7861"]
          ports:
            - name: http
              containerPort: 7861
          startupProbe:
            httpGet: {path: /health, port: http}
            periodSeconds: 2
            failureThreshold: 150
          livenessProbe:
            httpGet: {path: /health, port: http}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /health/ready, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
          resources:
            requests: {cpu: 500m, memory: 512Mi}
            limits: {memory: 4Gi}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: worker
  namespace: flowpen
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: flowpen
      app.kubernetes.io/component: worker
---
# The canary check must find the sandboxes' own policy, so nothing on this side may block it: that
# would make a sandbox with an open network look closed. Policies add up, so this outweighs any
# default-deny here. A worker listens only for probes, metrics and canaries.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: worker
  namespace: flowpen
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/name: flowpen
      app.kubernetes.io/component: worker
  policyTypes: [Ingress]
  ingress:
    - {}
