# A tenant, and a Node of its own.
apiVersion: cloud.gke.io/v1
kind: ProviderConfig
metadata:
  name: blue
spec:
  projectNumber: 1234
  projectID: blue-project
  networkConfig:
    network: blue
    subnetInfo:
      subnetwork: blue
      cidr: 10.0.0.0/20
      podRanges:
        - {name: pods, cidr: 10.4.0.0/14}
---
apiVersion: v1
kind: Node
metadata:
  name: blue-1
  labels:
    tenancy.gke.io/provider-config: blue
