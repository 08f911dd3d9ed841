use std::borrow::Cow;

/// What `#[plugin(…)]` says.
#[derive(Debug)]
#[allow(missing_docs)]
pub struct Descriptor {
    pub name: &'static str,
    pub version: &'static str,
    pub description: &'static str,
    pub config: &'static str,
    pub stateless: bool,
    pub deprecated: &'static str,
    pub needs: &'static [Cow<'static, str>],
    pub before: &'static [Cow<'static, str>],
    pub wants: &'static [Cow<'static, str>],
    pub after: &'static [Cow<'static, str>],
}
