//! Both ends of a call through a `plugin_reply`, for hosts and libraries alike. No other module of this crate
//! has `unsafe` code.
#![allow(unsafe_code)]

use std::sync::{Arc, RwLock};

use plugin_core_wire::abi::{RawRef, Reply, Slice};
use plugin_core_wire::peer::{Side, no_refs};
use plugin_core_wire::{Failure, Format, Result, code};

use crate::link::{Answer, Boundary, Link, RawCall};
use crate::object::{Ref, Request, Sink};
use crate::scope::Scope;
use crate::task::guard;
use crate::token::Token;

/// A `plugin_reply`, and behind it what its functions need. They get at each field through a raw pointer,
/// because `cancelled` may run on one thread while `write` runs on another.
#[repr(C)]
struct Frame<'a, A> {
    reply: Reply,
    token: Option<&'a Token>,
    answer: *mut A,
}

/// Gives `cross` a `plugin_reply` that describes `call` and fills `answer`. A `destroy` has no call.
#[inline]
pub fn with_reply<B: Boundary>(
    call: Option<&RawCall<'_>>,
    answer: &mut Answer<'_, '_, B>,
    cross: impl FnOnce(*mut Reply),
) {
    /// # Safety
    /// `reply` must be the first field of a live `Frame`, whose answer no other thread is using.
    unsafe fn answer_of<'a, B: Boundary>(reply: *mut Reply) -> &'a mut Answer<'a, 'a, B> {
        // SAFETY: the caller vouches for it.
        unsafe { &mut *(*reply.cast::<Frame<'_, Answer<'a, 'a, B>>>()).answer }
    }

    unsafe extern "C" fn write<B: Boundary>(reply: *mut Reply, bytes: Slice) {
        // SAFETY: the ABI has the other side pass the reply that it was given, from one thread at a time, and
        // lend the bytes for the length of this call.
        unsafe { answer_of::<B>(reply).write(bytes.get()) }
    }

    unsafe extern "C" fn fail<B: Boundary>(reply: *mut Reply, json: Slice) {
        // SAFETY: as in `write`.
        unsafe { answer_of::<B>(reply).fail_with_json(json.get()) }
    }

    unsafe extern "C" fn attach<B: Boundary>(reply: *mut Reply, raw: RawRef) {
        // SAFETY: as in `write`.
        unsafe { answer_of::<B>(reply).attach(raw) }
    }

    unsafe extern "C" fn cancelled(reply: *const Reply) -> bool {
        // SAFETY: the reply is the first field of a live `Frame`. Nothing writes its token, and the place of
        // that does not depend on the answer's type.
        unsafe { (*reply.cast::<Frame<'_, ()>>()).token }.is_some_and(Token::is_cancelled)
    }

    let (refs, token) =
        (call.map_or(&[][..], |it| it.refs), call.and_then(|it| it.scope.token.as_ref()));
    let reply = Reply {
        size: size_of::<Reply>(),
        write: write::<B>,
        fail: fail::<B>,
        attach: Some(attach::<B>),
        cancelled: token.map(|_| cancelled as _),
        refs: refs.as_ptr(),
        ref_count: refs.len(),
        depth: call.map_or(0, |it| it.scope.depth),
    };
    let mut frame = Frame { reply, token, answer };
    cross((&raw mut frame).cast());
}

/// The reply of a call that is being served, for a token to ask. It is `None` once the call has returned.
struct Asked(RwLock<Option<(*const Reply, unsafe extern "C" fn(*const Reply) -> bool)>>);

// SAFETY: the ABI lets any thread call `cancelled`, and nothing else is done with the pointer.
unsafe impl Send for Asked {}
// SAFETY: as for `Send`.
unsafe impl Sync for Asked {}

impl Asked {
    fn is_cancelled(&self) -> bool {
        // SAFETY: `serve` takes the pointer away under the write lock before the call returns.
        self.0.read().is_ok_and(|reply| reply.is_some_and(|(reply, ask)| unsafe { ask(reply) }))
    }
}

/// Serves a call that came through the ABI: `run` makes the result, which goes to `reply`.
///
/// # Safety
/// `method`, `args` and `reply` must be as the ABI says, and valid until this returns.
#[inline]
pub unsafe fn serve<B: Boundary>(
    link: &Arc<Link<B>>,
    (encoding, method, args): (u32, Slice, Slice),
    reply: *mut Reply,
    run: impl FnOnce(Request<'_>, &mut Sink<'_>) -> Result<Vec<Ref>>,
) {
    // SAFETY: the caller vouches for the bytes. Every reply starts with its size, and the later fields are read only
    // if that covers them.
    let (method, args, is_plain) = unsafe {
        let has_fields = (*reply).size >= Reply::TWO_WAY_SIZE;
        let is_plain = has_fields
            && (*reply).ref_count == 0
            && (*reply).depth == 0
            && (*reply).cancelled.is_none();
        (method.get(), args.get(), is_plain && B::SIDE == Side::Plugin)
    };
    let Some(format) = Format::from_number(encoding).filter(|_| is_plain && method.is_ascii())
    else {
        // SAFETY: the caller vouches for `reply`.
        return unsafe { serve_any(link, (encoding, method, args), reply, run) };
    };
    // Most calls have no references and no scope to set. Going straight to them saves a tenth of a small call.
    // SAFETY: ASCII is UTF-8, and quicker to check.
    let method = unsafe { std::str::from_utf8_unchecked(method) };
    // SAFETY: `reply` is valid during the call, and the other side copies the bytes.
    let mut write = |bytes: &[u8]| unsafe { ((*reply).write)(reply, Slice::new(bytes)) };
    let request = || Request { format, method, args, refs: Vec::new(), limits: &link.limits };
    match guard(B::SIDE.name(), || run(request(), &mut Sink::Callback(&mut write))) {
        Ok(refs) if refs.is_empty() => {}
        // SAFETY: `reply` is valid, and has the field `attach`.
        result => unsafe { finish(link, reply, (*reply).attach, result) },
    }
}

/// Ends a call with its failure, or with the references in its result.
///
/// # Safety
/// `reply` must be valid, and `attach` its own.
#[inline(never)]
unsafe fn finish<B: Boundary>(
    link: &Arc<Link<B>>,
    reply: *mut Reply,
    attach: Option<unsafe extern "C" fn(*mut Reply, RawRef)>,
    result: Result<Vec<Ref>>,
) {
    let attached = guard(B::SIDE.name(), || match (result?, attach) {
        (refs, _) if refs.is_empty() => Ok(()),
        (_, None) => Err(no_refs(B::SIDE.other())),
        // SAFETY: the caller vouches for both.
        (mut refs, Some(attach)) => link
            .export(&mut refs)
            .map(|raw| raw.into_iter().for_each(|raw| unsafe { attach(reply, raw) })),
    });
    if let Err(failure) = attached {
        // SAFETY: the caller vouches for `reply`.
        unsafe { fail(reply, &failure) };
    }
}

/// As [`serve`], for any call.
///
/// # Safety
/// `reply` must be as the ABI says, and valid until this returns.
#[inline(never)]
unsafe fn serve_any<B: Boundary>(
    link: &Arc<Link<B>>,
    (encoding, method, args): (u32, &[u8], &[u8]),
    reply: *mut Reply,
    run: impl FnOnce(Request<'_>, &mut Sink<'_>) -> Result<Vec<Ref>>,
) {
    let (Some(format), Ok(method)) = (Format::from_number(encoding), std::str::from_utf8(method))
    else {
        let failure = Failure::coded(code::PROTOCOL, "unknown encoding, or a method not in UTF-8");
        // SAFETY: the caller vouches for `reply`.
        return unsafe { fail(reply, &failure) };
    };
    // SAFETY: every reply starts with its size, and the later fields are read only if that covers them.
    let (attach, cancelled, refs, depth) = unsafe {
        if (*reply).size < Reply::TWO_WAY_SIZE {
            (None, None, &[][..], 0)
        } else {
            let (refs, count) = ((*reply).refs, (*reply).ref_count);
            let refs = if refs.is_null() { &[] } else { std::slice::from_raw_parts(refs, count) };
            ((*reply).attach, (*reply).cancelled, refs, (*reply).depth)
        }
    };
    let asked = cancelled.map(|ask| Arc::new(Asked(RwLock::new(Some((reply.cast_const(), ask))))));
    let token = asked.clone().map(|asked| Token::polled(move || asked.is_cancelled()));
    // SAFETY: `reply` is valid during the call, and the other side copies the bytes.
    let mut write = |bytes: &[u8]| unsafe { ((*reply).write)(reply, Slice::new(bytes)) };
    let call = RawCall { format, method, args, refs, scope: Scope { token, depth } };
    let result = link.call_in(call, |request| run(request, &mut Sink::Callback(&mut write)));
    if let Some(asked) = asked {
        // The method may have kept the token.
        *asked.0.write().unwrap_or_else(std::sync::PoisonError::into_inner) = None;
    }
    // SAFETY: the caller vouches for `reply`, which `attach` was read from.
    unsafe { finish(link, reply, attach, result) }
}

/// Fails a call that came through the ABI.
///
/// # Safety
/// `reply` must be valid.
#[cold]
pub unsafe fn fail(reply: *mut Reply, failure: &Failure) {
    // SAFETY: the caller vouches for `reply`, and the other side copies the bytes.
    unsafe { ((*reply).fail)(reply, Slice::new(&failure.to_json())) };
}
