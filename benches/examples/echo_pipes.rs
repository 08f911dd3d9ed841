//! The peer of a process that echoes large bytes: it reads 1 MiB from its input, and writes that back.

use std::fs::File;
use std::io::{Read, Write};

fn main() -> std::io::Result<()> {
    // The standard streams would search the bytes for line breaks.
    let mut input = File::open("/dev/stdin")?;
    let mut output = File::options().write(true).open("/dev/stdout")?;
    let mut bytes = vec![0; 1 << 20];
    while input.read_exact(&mut bytes).is_ok() {
        output.write_all(&bytes)?;
    }
    Ok(())
}
