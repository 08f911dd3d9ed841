/// Which end this is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    /// The program that started the other.
    Host,
    /// The program that was started.
    Plugin,
}

impl Side {
    /// How an error speaks of it.
    pub fn name(self) -> &'static str {
        if self == Self::Host { "the host" } else { "the plugin" }
    }

    /// The opposite end.
    pub fn other(self) -> Self {
        if self == Self::Host { Self::Plugin } else { Self::Host }
    }
}
