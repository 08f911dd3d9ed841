//! The [codes](plugin_core::Error::code) of a [`Client`](crate::Client)'s errors.

/// There is no such object. To a read, another tenant's object is one that does not exist.
pub const NOT_FOUND: &str = "tenancy.not-found";
/// An object of that name exists.
pub const ALREADY_EXISTS: &str = "tenancy.already-exists";
/// The object has changed since the version that was passed. A view will bring the new one.
pub const CONFLICT: &str = "tenancy.conflict";
/// The object is not the tenant's, or would not be after the write.
pub const FOREIGN: &str = "tenancy.foreign";
/// The API server's RBAC or admission refused the request.
pub const FORBIDDEN: &str = "tenancy.forbidden";
/// The request is malformed, or the object would be.
pub const INVALID: &str = "tenancy.invalid";
/// This replica no longer leads, or the run that the client was made for is over.
pub const FENCED: &str = "tenancy.fenced";
/// The API server failed or did not answer. A write may have been made all the same.
pub const UNAVAILABLE: &str = "tenancy.unavailable";
