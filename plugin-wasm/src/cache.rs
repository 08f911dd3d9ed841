//! Compiles modules, and keeps the code.
//!
//! Whoever can write to the cache can run native code in the host. So an entry counts only if its file belongs to
//! this user, and nobody else can write it. It ends with the digest of its module and engine, and with a checksum.
//! Any other entry is compiled again.

use std::fs::{self, DirBuilder, File, Metadata};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, BufRead, BufReader, Read, Seek, Write};
use std::path::Path;
use std::sync::Mutex;

use plugin_core::{Error, Result, code};
use plugin_core_runtime::lock;
use wasmtime::{Engine, Module};

use crate::abi;
use crate::engine::engine;

const ENDING: &str = "cwasm";

/// Past this many entries, the oldest are deleted.
const MOST_ENTRIES: usize = 256;

pub(crate) fn compile(module: &[u8], cache: Option<&Path>) -> Result<Module> {
    /// Compiling takes every core, and a thread that waits here may then find its module in the cache.
    static COMPILING: Mutex<()> = Mutex::new(());

    let engine = engine()?;
    let mut version = DefaultHasher::new();
    engine.precompile_compatibility_hash().hash(&mut version);
    // Every load takes this digest. SHA-256 would be most of its time on a processor that has no instructions for that.
    let digest = blake3::hash(module);
    let name = format!("{digest}-{:016x}.{ENDING}", version.finish());
    let cached = || read(engine, &cache?.join(&name), &name);
    if let Some(compiled) = cached() {
        return Ok(compiled);
    }
    let _turn = lock(&COMPILING);
    if let Some(compiled) = cached() {
        return Ok(compiled);
    }
    let compiled = Module::from_binary(engine, module).map_err(|error| {
        Error::coded(
            code::LOAD,
            format!("it is not a valid module: {error:#}; download or build the plugin again"),
        )
    })?;
    // A home that can't be written only makes the next load slow.
    if let (Some(cache), Ok(code)) = (cache, compiled.serialize()) {
        let _ = write(cache, &name, code).and_then(|()| prune(cache));
    }
    Ok(compiled)
}

fn read(engine: &Engine, path: &Path, name: &str) -> Option<Module> {
    let mut file = path.is_file().then(|| File::open(path))?.ok()?;
    let length = file.metadata().ok().filter(is_private)?.len();
    check(&file, length, name)?;
    // Mapping is several times quicker than reading, but Windows and a file system that is mounted `noexec` refuse it.
    abi::map_trusted(engine, file.try_clone().ok()?).ok().or_else(|| {
        let mut code = Vec::new();
        file.rewind().and_then(|()| file.read_to_end(&mut code)).ok()?;
        abi::deserialize_trusted(engine, &code).ok()
    })
}

/// Whether an entry ends with `name`, and with the checksum of all that comes before that checksum.
fn check(file: &File, length: u64, name: &str) -> Option<()> {
    let code_length = length.checked_sub(name.len() as u64 + 4)?;
    let (mut code, mut checksum) =
        (BufReader::with_capacity(64 << 10, file.take(code_length)), crc32fast::Hasher::new());
    while let piece @ [_, ..] = code.fill_buf().ok()? {
        checksum.update(piece);
        code.consume(code.buffer().len());
    }
    checksum.update(name.as_bytes());
    let mut end = Vec::new();
    code.into_inner().into_inner().read_to_end(&mut end).ok()?;
    (end == [name.as_bytes(), &checksum.finalize().to_le_bytes()].concat()).then_some(())
}

#[cfg(unix)]
fn is_private(file: &Metadata) -> bool {
    use std::os::unix::fs::MetadataExt;
    file.uid() == rustix::process::geteuid().as_raw() && file.mode() & 0o022 == 0
}

/// On Windows, the user's data folder is private by its access list.
#[cfg(not(unix))]
fn is_private(_: &Metadata) -> bool {
    true
}

fn write(cache: &Path, name: &str, mut bytes: Vec<u8>) -> io::Result<()> {
    let mut folder = DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut folder, 0o700);
    folder.recursive(true).create(cache)?;
    bytes.extend(name.as_bytes());
    bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
    let mut file = tempfile::NamedTempFile::new_in(cache)?;
    file.write_all(&bytes)?;
    file.persist(cache.join(name)).map(drop).map_err(|failure| failure.error)
}

fn prune(cache: &Path) -> io::Result<()> {
    let entries = fs::read_dir(cache)?.flatten().map(|entry| entry.path());
    let mut entries: Vec<_> =
        entries.filter(|path| path.extension().is_some_and(|end| end == ENDING)).collect();
    entries.sort_by_cached_key(|path| {
        std::cmp::Reverse(path.metadata().and_then(|file| file.modified()).ok())
    });
    entries.iter().skip(MOST_ENTRIES).try_for_each(fs::remove_file)
}
