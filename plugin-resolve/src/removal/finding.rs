use crate::Rule;

/// The artifacts that one rule found, by position.
pub(super) struct Finding {
    pub(super) rule: Rule,
    pub(super) found: Vec<usize>,
    pub(super) certain: bool,
    pub(super) explanation: String,
}
