//! GKE's tenant resource, field for field.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// A tenant's project and network.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema, CustomResource)]
#[kube(group = "cloud.gke.io", version = "v1", kind = "ProviderConfig", plural = "providerconfigs")]
#[kube(status = "ProviderConfigStatus", derive = "PartialEq")]
#[kube(doc = "A tenant. Its name is the value of the label on its objects.")]
#[kube(
    printcolumn = r#"{"name": "Project", "type": "string", "jsonPath": ".spec.projectID"}"#,
    printcolumn = r#"{"name": "Ready", "type": "string", "jsonPath": ".status.conditions[?(@.type==\"Ready\")].status"}"#,
    printcolumn = r#"{"name": "Reason", "type": "string", "jsonPath": ".status.conditions[?(@.type==\"Ready\")].reason"}"#,
    printcolumn = r#"{"name": "Age", "type": "date", "jsonPath": ".metadata.creationTimestamp"}"#
)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct ProviderConfigSpec {
    /// The project's number.
    #[schemars(range(min = 0))]
    pub project_number: i64,
    /// The project's ID.
    #[serde(rename = "projectID")]
    #[schemars(length(min = 6, max = 30), regex(pattern = "^[a-z][a-z0-9-]*[a-z0-9]$"))]
    pub project_id: String,
    /// The ID of the Private Service Connect connection.
    #[serde(rename = "pscConnectionID", default, skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 0))]
    pub psc_connection_id: Option<i64>,
    /// The tenant's network.
    pub network_config: NetworkConfig,
    /// How to get a token for the project.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub auth_spec: Option<AuthSpec>,
    /// Who the tenant is.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub principal_info: Option<PrincipalInfo>,
}

/// A network and a subnet of it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct NetworkConfig {
    /// The network's name.
    pub network: String,
    /// The subnet.
    pub subnet_info: SubnetInfo,
}

/// A subnet and its ranges.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct SubnetInfo {
    /// The subnet's name.
    pub subnetwork: String,
    /// Its primary range.
    pub cidr: String,
    /// The ranges that Pods get their addresses from.
    #[serde(default)]
    pub pod_ranges: Vec<PodRange>,
    /// The ranges that Nodes get their addresses from.
    #[serde(rename = "nodeCIDRs", default, skip_serializing_if = "Option::is_none")]
    pub node_cidrs: Option<NodeCidrs>,
}

/// A range of addresses for Pods.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct PodRange {
    /// The range's name.
    pub name: String,
    /// Its IPv4 addresses.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cidr: Option<String>,
    /// Its IPv6 addresses.
    #[serde(rename = "ipv6CIDR", default, skip_serializing_if = "Option::is_none")]
    pub ipv6_cidr: Option<String>,
}

/// The ranges of addresses for Nodes.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct NodeCidrs {
    /// The IPv4 addresses.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cidr: Option<String>,
    /// The IPv6 addresses.
    #[serde(rename = "ipv6CIDR", default, skip_serializing_if = "Option::is_none")]
    pub ipv6_cidr: Option<String>,
}

/// A request for a token.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct AuthSpec {
    /// Where it goes.
    #[serde(rename = "tokenURL")]
    pub token_url: String,
    /// Its body.
    pub token_body: String,
}

/// A tenant's principal.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct PrincipalInfo {
    /// Its ID.
    pub id: String,
    /// Its name.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
}

/// What managers report of a tenant.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct ProviderConfigStatus {
    /// One condition for each manager.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["type"]))]
    pub conditions: Vec<Condition>,
}
