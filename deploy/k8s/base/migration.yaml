apiVersion: batch/v1
kind: Job
metadata:
  name: migration
  namespace: flowpen
spec:
  # A Job cannot be changed, so it goes when it ends, and the next apply makes a new one.
  ttlSecondsAfterFinished: 60
  template:
    metadata:
      labels:
        app.kubernetes.io/name: flowpen
        app.kubernetes.io/component: migration
    spec:
      automountServiceAccountToken: false
      restartPolicy: OnFailure
      containers:
        - name: flowpen
          command: [flowpen, db, upgrade]
          resources:
            requests: {cpu: 100m, memory: 128Mi}
            limits: {memory: 1Gi}
