apiVersion: v1
kind: Namespace
metadata:
  name: tenant-operator
  labels: {pod-security.kubernetes.io/enforce: restricted}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: tenant-operator
  namespace: tenant-operator
---
# What the manager does as itself.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: tenant-operator
rules:
  - {apiGroups: [cloud.gke.io], resources: [providerconfigs], verbs: [list, watch, patch]}
  - {apiGroups: [cloud.gke.io], resources: [providerconfigs/status], verbs: [patch]}
  # Views.
  - {apiGroups: [""], resources: [nodes], verbs: [list, watch]}
  # --impersonate.
  - {apiGroups: [""], resources: [users], resourceNames: ["tenant-operator:tenant"], verbs: [impersonate]}
  - {apiGroups: [authentication.k8s.io], resources: [userextras/tenant], verbs: [impersonate]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: tenant-operator
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: tenant-operator}
subjects:
  - {kind: ServiceAccount, name: tenant-operator, namespace: tenant-operator}
---
# What the controllers do through their clients. Only the impersonated user has it, so that every write
# to a Node is under policy.yaml.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: tenant-operator-controllers
rules:
  - {apiGroups: [""], resources: [nodes], verbs: [get, patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: tenant-operator-controllers
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: tenant-operator-controllers}
subjects:
  - {apiGroup: rbac.authorization.k8s.io, kind: User, name: "tenant-operator:tenant"}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: tenant-operator-lease
  namespace: tenant-operator
rules:
  # Each shard has a Lease of its own, and reads those of the others.
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get, create, update]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: tenant-operator-lease
  namespace: tenant-operator
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: tenant-operator-lease}
subjects:
  - {kind: ServiceAccount, name: tenant-operator, namespace: tenant-operator}
---
# A ConfigMap for each tenant records that it is owed a clean-up, and which shard has it.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: tenant-operator-records
  namespace: tenant-operator
rules:
  - {apiGroups: [""], resources: [configmaps], verbs: [get, list, create, update, delete]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: tenant-operator-records
  namespace: tenant-operator
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: tenant-operator-records}
subjects:
  - {kind: ServiceAccount, name: tenant-operator, namespace: tenant-operator}
---
# The Events of cluster-scoped objects are in `default`.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: tenant-operator-events
  namespace: default
rules:
  - {apiGroups: [events.k8s.io], resources: [events], verbs: [create]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: tenant-operator-events
  namespace: default
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: tenant-operator-events}
subjects:
  - {kind: ServiceAccount, name: tenant-operator, namespace: tenant-operator}
