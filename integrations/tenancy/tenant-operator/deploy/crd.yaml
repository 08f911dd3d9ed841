apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: providerconfigs.cloud.gke.io
spec:
  group: cloud.gke.io
  names:
    kind: ProviderConfig
    plural: providerconfigs
    singular: providerconfig
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.projectID
      name: Project
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1
    schema:
      openAPIV3Schema:
        description: A tenant. Its name is the value of the label on its objects.
        properties:
          spec:
            description: A tenant's project and network.
            properties:
              authSpec:
                description: How to get a token for the project.
                nullable: true
                properties:
                  tokenBody:
                    description: Its body.
                    type: string
                  tokenURL:
                    description: Where it goes.
                    type: string
                required:
                - tokenBody
                - tokenURL
                type: object
              networkConfig:
                description: The tenant's network.
                properties:
                  network:
                    description: The network's name.
                    type: string
                  subnetInfo:
                    description: The subnet.
                    properties:
                      cidr:
                        description: Its primary range.
                        type: string
                      nodeCIDRs:
                        description: The ranges that Nodes get their addresses from.
                        nullable: true
                        properties:
                          cidr:
                            description: The IPv4 addresses.
                            nullable: true
                            type: string
                          ipv6CIDR:
                            description: The IPv6 addresses.
                            nullable: true
                            type: string
                        type: object
                      podRanges:
                        default: []
                        description: The ranges that Pods get their addresses from.
                        items:
                          description: A range of addresses for Pods.
                          properties:
                            cidr:
                              description: Its IPv4 addresses.
                              nullable: true
                              type: string
                            ipv6CIDR:
                              description: Its IPv6 addresses.
                              nullable: true
                              type: string
                            name:
                              description: The range's name.
                              type: string
                          required:
                          - name
                          type: object
                        type: array
                      subnetwork:
                        description: The subnet's name.
                        type: string
                    required:
                    - cidr
                    - subnetwork
                    type: object
                required:
                - network
                - subnetInfo
                type: object
              principalInfo:
                description: Who the tenant is.
                nullable: true
                properties:
                  id:
                    description: Its ID.
                    type: string
                  name:
                    description: Its name.
                    nullable: true
                    type: string
                required:
                - id
                type: object
              projectID:
                description: The project's ID.
                maxLength: 30
                minLength: 6
                pattern: ^[a-z][a-z0-9-]*[a-z0-9]$
                type: string
              projectNumber:
                description: The project's number.
                format: int64
                minimum: 0.0
                type: integer
              pscConnectionID:
                description: The ID of the Private Service Connect connection.
                format: int64
                minimum: 0.0
                nullable: true
                type: integer
            required:
            - networkConfig
            - projectID
            - projectNumber
            type: object
          status:
            description: What managers report of a tenant.
            nullable: true
            properties:
              conditions:
                description: One condition for each manager.
                items:
                  description: >-
                    Condition contains details for one aspect of the current state of this API
                    Resource.
                  properties:
                    lastTransitionTime:
                      description: >-
                        lastTransitionTime is the last time the condition transitioned from one status
                        to another. This should be when the underlying condition changed.  If that is not
                        known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: >-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      type: string
                    observedGeneration:
                      description: >-
                        observedGeneration represents the .metadata.generation that the condition was
                        set based upon. For instance, if .metadata.generation is currently 12, but the
                        .status.conditions[x].observedGeneration is 9, the condition is out of date with
                        respect to the current state of the instance.
                      format: int64
                      type: integer
                    reason:
                      description: >-
                        reason contains a programmatic identifier indicating the reason for the
                        condition's last transition. Producers of specific condition types may define expected
                        values and meanings for this field, and whether the values are considered a
                        guaranteed API. The value should be a CamelCase string. This field may not be empty.
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
            type: object
        required:
        - spec
        title: ProviderConfig
        type: object
    served: true
    storage: true
    subresources:
      status: {}
