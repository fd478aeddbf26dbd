# Flowpen in two namespaces: `flowpen` for the services, and `flowpen-sandboxes` for tenants' pods.
# Use it as the base of your own kustomization. See docs/kubernetes.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization

resources:
  - namespaces.yaml
  - sandboxes.yaml
  - rbac.yaml
  - api.yaml
  - worker.yaml
  - migration.yaml

configMapGenerator:
  - name: flowpen
    namespace: flowpen
    literals:
      - FLOWPEN_DATA_DIR=/tmp/flowpen
      - FLOWPEN_DRAIN_S=610
      - FLOWPEN_LOG_FORMAT=json
      - FLOWPEN_SANDBOX=kubernetes
      - FLOWPEN_SANDBOX_NAMESPACE=flowpen-sandboxes
      - FLOWPEN_SANDBOX_IMAGE=flowpen-sandbox

patches:
  - path: service-pod.yaml
    target:
      kind: Deployment|Job
