apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - crd.yaml
  - rbac.yaml
  - policy.yaml
  - deployment.yaml
  - service.yaml
images:
  # No image is published. Build ../Dockerfile, push it, and put its name in `newName`.
  - {name: tenant-operator, newName: tenant-operator, newTag: 1.0.0}
