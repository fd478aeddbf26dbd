apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: worker
  namespace: flowpen
spec:
  scaleTargetRef:
    name: worker
  minReplicaCount: 2
  # As many as the sandboxes' ResourceQuota has room for.
  maxReplicaCount: 5
  triggers:
    - type: prometheus
      metadata:
        serverAddress: http://prometheus-operated.monitoring:9090
        # Every process reports the whole installation. Running runs count too: a worker takes
        # hundreds at once, so the queue stays empty until all are full.
        query: max(flowpen_runs_queued) + max(flowpen_runs_running)
        # For each worker: half of FLOWPEN_MAX_RUNS.
        threshold: "256"
        # No data is a fault, and not a reason to scale in.
        ignoreNullValues: "false"
