use std::fmt;

/// Which of a registry's sources a plugin came from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Origin {
    /// The host links it in or registers it.
    Builtin,
    /// A plugin folder that the host or its environment variable names.
    Dir,
    /// A file that the host names.
    File,
    /// The project's locked plugins.
    Project,
    /// The user's installed plugins.
    User,
    /// `PATH`, or a folder like it, where other programs install things.
    Path,
    /// A [`Source`](crate::Source) of the host's own.
    Custom,
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Builtin => "built in",
            Self::Dir => "a plugin folder",
            Self::File => "a file that the host names",
            Self::Project => "the project's plugins",
            Self::User => "the user's plugins",
            Self::Path => "PATH",
            Self::Custom => "a source of the host's own",
        })
    }
}
