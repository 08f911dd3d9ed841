//! `native-host LIBRARY PEER WORK COUNT` loads the library with that peer, and prints how many nanoseconds the calls took.

use std::hint::black_box;
use std::path::Path;
use std::time::{Duration, Instant};

use abi_stable::library::RootModule;
use native_peers::{with_abi_stable, with_stabby};
use stabby::libloading::StabbyLibrary;

const NAME: &str = "example.io/object";
const TAGS: [&str; 2] = ["red", "green"];

fn main() {
    let args: Vec<_> = std::env::args().skip(1).collect();
    let [library, peer, work, count] = &args[..] else { panic!("give four arguments") };
    let run = if peer == "stabby" { stabby } else { abi_stable };
    println!(
        "{}",
        run(library.as_ref(), work, count.parse().unwrap(), &vec![7; 1 << 20]).as_nanos()
    );
}

/// The first calls are left out, since they map the memory that the others reuse.
fn time<T>(count: u64, call: impl Fn() -> T) -> Duration {
    let run = |count| (0..count).for_each(|_| drop(black_box(call())));
    run(3);
    let started = Instant::now();
    run(count);
    started.elapsed()
}

fn abi_stable(library: &Path, work: &str, count: u64, bytes: &[u8]) -> Duration {
    use with_abi_stable::{EchoRef, Point, Record};

    let echo = EchoRef::load_from_file(library).unwrap();
    let record =
        Record { id: 7, name: NAME.into(), tags: TAGS.into_iter().map(Into::into).collect() };
    match work {
        "record" => time(count, || echo.record()(&record)),
        "point" => time(count, || echo.point()(black_box(Point::default()))),
        _ => time(count, || echo.bytes()(bytes.into())),
    }
}

fn stabby(library: &Path, work: &str, count: u64, bytes: &[u8]) -> Duration {
    use stabby::slice::Slice;
    use with_stabby::{Point, Record};

    type Bytes = extern "C" fn(Slice<'static, u8>) -> stabby::vec::Vec<u8>;

    // SAFETY: it is the benchmark's own library, and stabby checks each symbol's type.
    let library = unsafe { libloading::Library::new(library) }.unwrap();
    // SAFETY: as above.
    let (echo_record, echo_point, echo_bytes) = unsafe {
        (
            library
                .get_stabbied::<extern "C" fn(&'static Record) -> Record>(b"stabby_record")
                .unwrap(),
            library.get_stabbied::<extern "C" fn(Point) -> Point>(b"stabby_point").unwrap(),
            library.get_stabbied::<Bytes>(b"stabby_bytes").unwrap(),
        )
    };
    // stabby describes no function type that is generic over a lifetime.
    let record =
        Record { id: 7, name: NAME.into(), tags: TAGS.into_iter().map(Into::into).collect() };
    let (record, bytes) = (&*Box::leak(Box::new(record)), &*bytes.to_vec().leak());
    match work {
        "record" => time(count, || echo_record(record)),
        "point" => time(count, || echo_point(black_box(Point::default()))),
        _ => time(count, || echo_bytes(bytes.into())),
    }
}
