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
        [object, oldObject].all(it, it == null ||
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
