apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - namespace.yaml
  - ../chart/shared/cluster-role
  - ../chart/crds
  - rbac.yaml
  - reader-role.yaml
  - priority-class.yaml
  - flow-schema.yaml
  - deployment.yaml
  - disruption-budget.yaml
  - service.yaml
# The generated name ends in a hash of the file, so a change rolls the Deployment.
configMapGenerator:
  - name: py-scheduler-config
    namespace: py-scheduler
    files:
      - config.yaml
