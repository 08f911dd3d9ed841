//! The functions that a module imports from `wasi_snapshot_preview1`.

use std::sync::{Arc, Mutex};
use std::thread;
use std::time::{Duration, Instant};

use plugin_core_runtime::{block_on, guard, lock};
use wasmtime::{Linker, Result};
use wasmtime_wasi::p1::WasiP1Ctx;
use wasmtime_wasi::p1::types::{Errno, Fdflags, Oflags, Rights};
use wasmtime_wasi::p1::wasi_snapshot_preview1::{self as p1, WasiSnapshotPreview1};
use wiggle::GuestMemory;

use super::files::{Access, FIRST, Refused};
use crate::abi::in_host;
use crate::engine::TICK;
use crate::output::pass_on;
use crate::state::{State, misuse, slice, slice_mut, split};

type Caller<'a> = wasmtime::Caller<'a, State>;

const WASI: &str = "wasi_snapshot_preview1";
const SUCCESS: i32 = Errno::Success as i32;
const REFUSED: i32 = Errno::Perm as i32;

/// The most buffers in one write, and the most things to wait for at once.
const MOST_ITEMS: i32 = 1024;

/// Held from the check of a path until its use, so that no other instance changes the folders in between.
static PATHS: Mutex<()> = Mutex::new(());

/// Runs one of `wasmtime-wasi`'s functions. With blocking allowed, none of its futures needs a runtime.
fn run(
    caller: &mut Caller<'_>,
    work: impl FnOnce(&mut WasiP1Ctx, &mut GuestMemory<'_>) -> Result<i32>,
) -> Result<i32> {
    let (memory, state) = split(caller)?;
    // It copies no more than this out of the module for one call.
    state.wasi.set_hostcall_fuel(state.quota.memory_bytes);
    work(&mut state.wasi, &mut GuestMemory::Unshared(memory))
}

/// Imports functions that need no check. Those after `async` return a future.
macro_rules! pass_on {
    ($linker:ident; $($name:ident($($arg:ident: $type:ty),*))*; async $($later:ident($($later_arg:ident: $later_type:ty),*))*) => {
        $($linker.func_wrap(WASI, stringify!($name), |mut caller: Caller<'_>, $($arg: $type),*| {
            run(&mut caller, |wasi, memory| p1::$name(wasi, memory, $($arg),*))
        })?;)*
        $($linker.func_wrap(WASI, stringify!($later), |mut caller: Caller<'_>, $($later_arg: $later_type),*| {
            run(&mut caller, |wasi, memory| block_on(p1::$later(wasi, memory, $($later_arg),*)))
        })?;)*
    };
}

/// Imports functions that take paths. Each `[folder, pointer, length, access]` names the arguments of one path.
macro_rules! with_paths {
    ($linker:ident; $($name:ident($($arg:ident: $type:ty),*) $([$folder:ident, $start:ident, $length:ident, $access:ident])+)*) => {$(
        $linker.func_wrap(WASI, stringify!($name), |mut caller: Caller<'_>, $($arg: $type),*| {
            let _paths = lock(&PATHS);
            $(if check(&mut caller, [$folder, $start, $length], Access::$access)?.is_err() {
                return Ok(REFUSED);
            })+
            run(&mut caller, |wasi, memory| block_on(p1::$name(wasi, memory, $($arg),*)))
        })?;
    )*};
}

pub(crate) fn define(linker: &mut Linker<State>) -> Result<()> {
    pass_on! { linker;
        args_get(a: i32, b: i32) args_sizes_get(a: i32, b: i32) environ_get(a: i32, b: i32) environ_sizes_get(a: i32, b: i32)
        clock_res_get(a: i32, b: i32) clock_time_get(a: i32, b: i64, c: i32) random_get(a: i32, b: i32)
        fd_allocate(a: i32, b: i64, c: i64) fd_fdstat_set_flags(a: i32, b: i32) fd_fdstat_set_rights(a: i32, b: i64, c: i64)
        fd_prestat_get(a: i32, b: i32) fd_prestat_dir_name(a: i32, b: i32, c: i32) fd_tell(a: i32, b: i32)
        proc_raise(a: i32) sched_yield() sock_accept(a: i32, b: i32, c: i32) sock_shutdown(a: i32, b: i32)
        sock_recv(a: i32, b: i32, c: i32, d: i32, e: i32, f: i32) sock_send(a: i32, b: i32, c: i32, d: i32, e: i32);
        async fd_advise(a: i32, b: i64, c: i64, d: i32) fd_datasync(a: i32) fd_sync(a: i32)
        fd_fdstat_get(a: i32, b: i32) fd_filestat_get(a: i32, b: i32) fd_filestat_set_size(a: i32, b: i64)
        fd_read(a: i32, b: i32, c: i32, d: i32) fd_pread(a: i32, b: i32, c: i32, d: i64, e: i32)
        fd_pwrite(a: i32, b: i32, c: i32, d: i64, e: i32) fd_seek(a: i32, b: i64, c: i32, d: i32)
        fd_readdir(a: i32, b: i32, c: i32, d: i64, e: i32) path_filestat_get(a: i32, b: i32, c: i32, d: i32, e: i32)
        path_readlink(a: i32, b: i32, c: i32, d: i32, e: i32, f: i32)
    }
    with_paths! { linker;
        path_create_directory(a: i32, b: i32, c: i32) [a, b, c, Write]
        path_filestat_set_times(a: i32, b: i32, c: i32, d: i32, e: i64, f: i64, g: i32) [a, c, d, Write]
        path_remove_directory(a: i32, b: i32, c: i32) [a, b, c, Move]
        path_unlink_file(a: i32, b: i32, c: i32) [a, b, c, Move]
        path_rename(a: i32, b: i32, c: i32, d: i32, e: i32, f: i32) [a, b, c, Move] [d, e, f, Move]
    }
    // A hard link would be a second name for a guarded file. A symbolic one could mislead the user's other programs.
    linker.func_wrap(
        WASI,
        "path_link",
        |_: i32, _: i32, _: i32, _: i32, _: i32, _: i32, _: i32| REFUSED,
    )?;
    linker.func_wrap(WASI, "path_symlink", |_: i32, _: i32, _: i32, _: i32, _: i32| REFUSED)?;
    linker.func_wrap(WASI, "fd_renumber", |_: i32, _: i32| Errno::Notsup as i32)?;
    linker.func_wrap(WASI, "proc_exit", |status: i32| -> Result<()> {
        Err(wasmtime_wasi::I32Exit(status).into())
    })?;
    linker.func_wrap(WASI, "path_open", path_open)?.func_wrap(WASI, "fd_close", fd_close)?;
    linker.func_wrap(WASI, "fd_filestat_set_times", fd_filestat_set_times)?;
    linker
        .func_wrap(WASI, "fd_write", fd_write)?
        .func_wrap(WASI, "poll_oneoff", poll_oneoff)
        .map(drop)
}

fn check(
    caller: &mut Caller<'_>,
    [folder, start, length]: [i32; 3],
    access: Access,
) -> Result<Result<Option<std::path::PathBuf>, Refused>> {
    /// No system takes a longer path.
    const LONGEST: usize = 32 << 10;

    let (memory, state) = split(caller)?;
    let path =
        Some(slice(memory, start as u32, length as u32)?).filter(|path| path.len() <= LONGEST);
    Ok(path
        .and_then(|path| str::from_utf8(path).ok())
        .ok_or(Refused)
        .and_then(|path| state.files.check(folder as u32, path, access)))
}

fn read_number<const N: usize>(memory: &[u8], at: u32) -> Result<u64> {
    let mut bytes = [0; 8];
    bytes[..N].copy_from_slice(slice(memory, at, N as u32)?);
    Ok(u64::from_le_bytes(bytes))
}

#[expect(clippy::too_many_arguments, reason = "WASI has this many")]
fn path_open(
    mut caller: Caller<'_>,
    folder: i32,
    lookup: i32,
    path: i32,
    length: i32,
    how: i32,
    rights: i64,
    inherited: i64,
    flags: i32,
    opened: i32,
) -> Result<i32> {
    let writes = Oflags::from_bits_truncate(how as u16).intersects(Oflags::CREAT | Oflags::TRUNC)
        || Rights::from_bits_truncate(rights as u64).contains(Rights::FD_WRITE)
        || Fdflags::from_bits_truncate(flags as u16).contains(Fdflags::APPEND);
    if caller.data().files.is_full() {
        return Ok(Errno::Mfile as i32);
    }
    let _paths = lock(&PATHS);
    let Ok(target) = check(
        &mut caller,
        [folder, path, length],
        if writes { Access::Write } else { Access::Read },
    )?
    else {
        return Ok(REFUSED);
    };
    let status = run(&mut caller, |wasi, memory| {
        block_on(p1::path_open(
            wasi, memory, folder, lookup, path, length, how, rights, inherited, flags, opened,
        ))
    })?;
    if status == SUCCESS {
        let (memory, state) = split(&mut caller)?;
        state.files.opened(read_number::<4>(memory, opened as u32)? as u32, target, writes);
    }
    Ok(status)
}

/// The standard streams stay open, so that no file gets one of their numbers.
fn fd_close(mut caller: Caller<'_>, descriptor: i32) -> Result<i32> {
    if (descriptor as u32) < FIRST {
        return Ok(SUCCESS);
    }
    caller.data_mut().files.closed(descriptor as u32);
    run(&mut caller, |wasi, memory| block_on(p1::fd_close(wasi, memory, descriptor)))
}

fn fd_filestat_set_times(
    mut caller: Caller<'_>,
    descriptor: i32,
    read: i64,
    written: i64,
    which: i32,
) -> Result<i32> {
    if !caller.data().files.may_write(descriptor as u32) {
        return Ok(REFUSED);
    }
    run(&mut caller, |wasi, memory| {
        block_on(p1::fd_filestat_set_times(wasi, memory, descriptor, read, written, which))
    })
}

fn fd_write(
    mut caller: Caller<'_>,
    descriptor: i32,
    buffers: i32,
    count: i32,
    written: i32,
) -> Result<i32> {
    if !matches!(descriptor, 1 | 2) {
        return run(&mut caller, |wasi, memory| {
            block_on(p1::fd_write(wasi, memory, descriptor, buffers, count, written))
        });
    }
    let ((memory, state), mut text) = (split(&mut caller)?, Vec::new());
    // Each buffer is a pointer and a length.
    for buffer in slice(memory, buffers as u32, 8 * count.clamp(0, MOST_ITEMS) as u32)?.chunks(8) {
        let bytes = slice(
            memory,
            read_number::<4>(buffer, 0)? as u32,
            read_number::<4>(buffer, 4)? as u32,
        )?;
        state.count_output(bytes.len())?;
        text.extend_from_slice(bytes);
    }
    slice_mut(memory, written as u32, 4)?.copy_from_slice(&(text.len() as u32).to_le_bytes());
    for piece in text.chunks(4096) {
        let (lines, launch) =
            (caller.data_mut().output.push(piece), Arc::clone(&caller.data().launch));
        let _ = in_host(&mut caller, || {
            guard("the host", || {
                lines.iter().for_each(|line| pass_on(line, launch.stderr.as_deref()));
                Ok(())
            })
        });
        caller.data_mut().check()?;
    }
    Ok(SUCCESS)
}

/// Sleeps in short turns, so that a time-out or a cancellation can end it. A file is always ready.
fn poll_oneoff(
    mut caller: Caller<'_>,
    subscriptions: u32,
    events: u32,
    count: i32,
    answered: u32,
) -> Result<i32> {
    const SUBSCRIPTION: u32 = 48;
    const EVENT: usize = 32;

    if !(1..=MOST_ITEMS).contains(&count) {
        return Ok(Errno::Inval as i32);
    }
    let ((memory, state), mut waits) = (split(&mut caller)?, Vec::new());
    for one in
        slice(memory, subscriptions, SUBSCRIPTION * count as u32)?.chunks(SUBSCRIPTION as usize)
    {
        let (tag, kind) = (read_number::<8>(one, 0)?, one[8]);
        let (clock, time, is_absolute) =
            (read_number::<4>(one, 16)?, read_number::<8>(one, 24)?, one[40] & 1 == 1);
        let nanos = match kind {
            0 if is_absolute => time.saturating_sub(now(&mut state.wasi, clock)?),
            0 => time,
            _ => 0,
        };
        waits.push((Duration::from_nanos(nanos), tag, kind));
    }
    let (started, shortest) =
        (Instant::now(), waits.iter().map(|wait| wait.0).min().unwrap_or_default());
    while let Some(left) = shortest.checked_sub(started.elapsed()).filter(|left| !left.is_zero()) {
        state.check()?;
        thread::sleep(left.min(TICK));
    }
    waits.retain(|wait| wait.0 == shortest);
    for ((_, tag, kind), event) in
        waits.iter().zip(slice_mut(memory, events, (EVENT * waits.len()) as u32)?.chunks_mut(EVENT))
    {
        event.fill(0);
        event[..8].copy_from_slice(&tag.to_le_bytes());
        event[10] = *kind;
    }
    slice_mut(memory, answered, 4)?.copy_from_slice(&(waits.len() as u32).to_le_bytes());
    Ok(SUCCESS)
}

fn now(wasi: &mut WasiP1Ctx, clock: u64) -> Result<u64> {
    let clock = (clock as u32).try_into().map_err(|_| misuse("it named an unknown clock"))?;
    Ok(wasi.clock_time_get(&mut GuestMemory::Unshared(&mut []), clock, 0).unwrap_or_default())
}
