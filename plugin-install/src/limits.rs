use std::time::Duration;

pub(crate) use plugin_registry_input::too_large;

/// How much an [`Installer`](crate::Installer) takes. Past a limit it refuses, and names it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limits {
    pub(crate) document: u64,
    pub(crate) nesting: usize,
    pub(crate) aliases: usize,
    pub(crate) unpacked: u64,
    pub(crate) entries: u64,
    pub(crate) window: u64,
    pub(crate) stall: Duration,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            document: 1 << 20,
            nesting: plugin_registry_input::NESTING,
            aliases: 1000,
            unpacked: 4 << 30,
            entries: 100_000,
            window: 64 << 20,
            stall: Duration::from_secs(15),
        }
    }
}

impl Limits {
    /// Sets the largest index entry or `plugins.toml`; 1 MiB by default. A lock may be 16 times that.
    #[must_use]
    pub fn with_document_bytes(self, document: u64) -> Self {
        Self { document, ..self }
    }

    /// Sets how deep an index entry may nest; 64 levels by default.
    #[must_use]
    pub fn with_nesting(self, nesting: usize) -> Self {
        Self { nesting, ..self }
    }

    /// Sets the most YAML aliases in an index entry; 1,000 by default. What they expand to stays bounded.
    #[must_use]
    pub fn with_aliases(self, aliases: usize) -> Self {
        Self { aliases, ..self }
    }

    /// Sets the largest download, and the most that it may unpack to; 4 GiB by default.
    #[must_use]
    pub fn with_archive_bytes(self, unpacked: u64) -> Self {
        Self { unpacked, ..self }
    }

    /// Sets the most entries in an archive; 100,000 by default.
    #[must_use]
    pub fn with_archive_entries(self, entries: u64) -> Self {
        Self { entries, ..self }
    }

    /// Sets the largest window of an xz or zstd file, which is kept in memory to unpack it; 64 MiB by
    /// default. That is enough for `xz -9` and `zstd -19`.
    #[must_use]
    pub fn with_window_bytes(self, window: u64) -> Self {
        Self { window, ..self }
    }

    /// Sets how long a server may be silent; 15 s by default.
    #[must_use]
    pub fn with_stall_timeout(self, stall: Duration) -> Self {
        Self { stall, ..self }
    }
}
