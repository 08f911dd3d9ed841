apiVersion: apps/v1
kind: Deployment
metadata:
  name: tenant-operator
  namespace: tenant-operator
spec:
  replicas: 2
  selector:
    matchLabels: {app: tenant-operator}
  template:
    metadata:
      labels: {app: tenant-operator}
    spec:
      serviceAccountName: tenant-operator
      securityContext: {runAsNonRoot: true, runAsUser: 65532, seccompProfile: {type: RuntimeDefault}}
      containers:
        - name: operator
          image: tenant-operator
          args: [run, --leader-elect, --impersonate, "--listen=0.0.0.0:8080"]
          ports:
            - {name: http, containerPort: 8080}
          # Enough for about 1,000 tenants. docs/guides/tenancy.md has figures for more.
          resources:
            requests: {cpu: 100m, memory: 128Mi}
          livenessProbe:
            httpGet: {path: /healthz, port: http}
          readinessProbe:
            httpGet: {path: /readyz, port: http}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
