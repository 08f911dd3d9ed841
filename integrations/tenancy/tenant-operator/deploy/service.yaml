apiVersion: v1
kind: Service
metadata:
  name: tenant-operator-metrics
  namespace: tenant-operator
  labels: {app: tenant-operator}
spec:
  # Each replica has metrics of its own, and those of one that is not ready matter most.
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {app: tenant-operator}
  ports:
    - {name: metrics, port: 8080, targetPort: http}
