# With --impersonate, the API server itself holds each write to the tenant that it was made for.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: tenant-operator
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], resources: [nodes, nodes/status], operations: [CREATE, UPDATE, DELETE]}
  matchConditions:
    - name: tenant
      expression: request.userInfo.username == 'tenant-operator:tenant'
  variables:
    - name: tenant
      expression: request.userInfo.?extra.?tenant.orValue([])
  validations:
    - expression: >-
        variables.tenant != [''] && [object, oldObject].all(it, it == null ||
          variables.tenant == [it.metadata.?labels[?'tenancy.gke.io/provider-config'].orValue('')])
      reason: Forbidden
      message: the object must have the tenant's label, both before and after the write
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: tenant-operator
spec:
  policyName: tenant-operator
  validationActions: [Deny]
---
# RBAC can't limit `patch` to the finalizers of a tenant's resource, so this does.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: tenant-operator-tenants
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: [cloud.gke.io], apiVersions: ["*"], resources: [providerconfigs], operations: [UPDATE]}
  matchConditions:
    - name: manager
      expression: request.userInfo.username == 'system:serviceaccount:tenant-operator:tenant-operator'
  validations:
    - expression: >-
        object.?spec == oldObject.?spec && object.metadata.?labels == oldObject.metadata.?labels &&
          object.metadata.?ownerReferences == oldObject.metadata.?ownerReferences
      reason: Forbidden
      message: the manager may not change a tenant's spec, labels or owners
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: tenant-operator-tenants
spec:
  policyName: tenant-operator-tenants
  validationActions: [Deny]
