use std::fmt;

/// Something that a module can ask for. It displays as what the module could then do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Want<'a> {
    /// `read:project`.
    ReadProject,
    /// `write:project`, which includes reading.
    WriteProject,
    /// `data`.
    Data,
    /// `env:NAME`.
    Variable(&'a str),
}

impl<'a> Want<'a> {
    /// `None` for a word that this release does not know.
    pub fn parse(word: &'a str) -> Option<Self> {
        let is_name = |name: &&str| {
            !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
        };
        match word {
            "read:project" => Some(Self::ReadProject),
            "write:project" => Some(Self::WriteProject),
            "data" => Some(Self::Data),
            _ => word.strip_prefix("env:").filter(is_name).map(Self::Variable),
        }
    }
}

impl fmt::Display for Want<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::ReadProject => f.write_str("read the files of the project that it is run in"),
            Self::WriteProject => f.write_str("read and change the files of the project that it is run in; that can lead to running code, as through a build script"),
            Self::Data => f.write_str("keep files in a folder of its own"),
            Self::Variable(name) => write!(f, "read the environment variable {name}"),
        }
    }
}
