apiVersion: apps/v1
kind: Deployment
metadata:
  name: api
  namespace: flowpen
spec:
  replicas: 2
  strategy:
    rollingUpdate:
      maxUnavailable: 0
  selector:
    matchLabels: &labels
      app.kubernetes.io/name: flowpen
      app.kubernetes.io/component: api
  template:
    metadata:
      labels: *labels
    spec:
      automountServiceAccountToken: false
      # A caller may be waiting for a run, which takes up to 600 s.
      terminationGracePeriodSeconds: 630
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: *labels
      containers:
        - name: flowpen
          command: [flowpen, serve, --host, 0.0.0.0, --port, "7860"]
          ports:
            - name: http
              containerPort: 7860
          startupProbe:
            httpGet: {path: /health/ready, port: http}
            periodSeconds: 2
            failureThreshold: 150
          livenessProbe:
            httpGet: {path: /health, port: http}
            timeoutSeconds: 5
            failureThreshold: 6
          # All pods would fail /health/ready together, and then nobody could answer with a 503.
          readinessProbe:
            httpGet: {path: /health, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
          lifecycle:
            # Requests keep coming until every node has heard that the pod is leaving.
            preStop:
              sleep: {seconds: 5}
          resources:
            requests: {cpu: 250m, memory: 256Mi}
            limits: {memory: 2Gi}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: api
  namespace: flowpen
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: flowpen
      app.kubernetes.io/component: api
---
apiVersion: v1
kind: Service
metadata:
  name: api
  namespace: flowpen
spec:
  selector:
    app.kubernetes.io/name: flowpen
    app.kubernetes.io/component: api
  ports:
    - name: http
      port: 7860
      targetPort: http
