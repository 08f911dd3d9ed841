//! Calls from the other side.

use std::any::Any;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Condvar, Mutex, PoisonError};

use plugin_core_wire::peer::{self, Ticket};
use plugin_core_wire::setup::Hello;
use plugin_core_wire::{Failure, Format, Result, code};

use super::{Pipe, Session, State, Work, dropping_failed};
use crate::object::{self, Object, OwnedRequest, Payload, Ref, Request, Sink};
use crate::pool::{self, Admitted, Lane, Purpose};
use crate::reactor::Reactor;
use crate::scope::Scope;
use crate::task::{Task, guard, until_cancelled};
use crate::token::Token;
use crate::wait::lock;

fn null() -> Payload {
    Payload { bytes: b"null".into(), refs: Vec::new() }
}

/// What a request asks for.
enum Errand {
    Call(Arc<dyn Object>),
    Create(Option<u64>, Arc<Unfinished>),
}

impl<P: Pipe> Session<P> {
    /// Turns a request into a job. Its object has been looked up already, so a later `$destroy` or `$cancel`
    /// can't overtake it.
    pub(super) fn accept(
        self: &Arc<Self>,
        state: &mut State,
        request: peer::Request<Arc<dyn Object>>,
        work: &mut Work,
    ) {
        let peer::Request { ticket, target, method, args, refs, takes_attachments, depth } =
            request;
        let errand = match target {
            Some(object) => Errand::Call(object),
            None if method == "$hello" && refs.is_empty() => {
                let hello: Hello = serde_json::from_slice(&args).unwrap_or_default();
                state.peer.agree(hello.features, *self.limits.get_or_init(|| hello.limits));
                return state.peer.answer(ticket, Ok((self.pipe.hello(&hello), &[])));
            }
            None => {
                // Calls that follow at once wait for the instance, and do not find it missing.
                let (number, unfinished) = (instance_number(&args), Arc::<Unfinished>::default());
                let replaced =
                    number.and_then(|it| state.peer.set_instance(it, Some(unfinished.clone())));
                work.jobs.extend(replaced.and_then(|old| self.drop_later(vec![old], None)));
                Errand::Create(number, unfinished)
            }
        };
        let is_async = matches!(&errand, Errand::Call(object) if object.is_async(&method));
        let lane = self.lane(if is_async { Purpose::Poll(depth) } else { Purpose::Call(depth) });
        let token = Token::default();
        state.tokens.extend(ticket.id().map(|id| (id.into(), token.clone())));
        let scope = Scope { token: Some(token), depth: depth + 1 };
        let args = Payload { bytes: args, refs: self.import(refs) };
        let format = if takes_attachments { Format::JsonWithAttachments } else { Format::Json };
        let request = OwnedRequest { format, method, args, limits: *self.limits() };

        let (session, id) = (Arc::clone(self), ticket.id().map(String::from));
        let job = pool::admit(lane, move |was_queued| {
            if was_queued {
                session.state().peer.report_queued(ticket.id(), false);
                P::flush(&session);
            }
            let who = P::SIDE.name();
            match errand {
                Errand::Call(object) if is_async => Task::start(lane, async move {
                    let future = Box::pin(async move { object.start(request).await });
                    session.answer(ticket, until_cancelled(who, scope, future).await);
                }),
                Errand::Call(object) => {
                    let run = move || match Scope::is_cancelled() {
                        true => Err(Failure::cancelled()),
                        false => object::call(&*object, request),
                    };
                    session.answer(ticket, scope.enter(|| guard(who, run)));
                }
                Errand::Create(number, unfinished) => {
                    let made = scope.enter(|| guard(who, || P::create(&session, request.args)));
                    let result = made.as_ref().map(|_| null()).map_err(Failure::clone);
                    session.finish_instance(number, unfinished, made);
                    session.answer(ticket, result);
                }
            }
        });
        if job.is_none() {
            state.peer.report_queued(id.as_deref(), true);
        }
        work.jobs.extend(job);
    }

    /// Drops objects on the pool, since their destructors are user code, and then answers `ticket`.
    pub(super) fn drop_later(
        self: &Arc<Self>,
        objects: Vec<Arc<dyn Object>>,
        ticket: Option<Ticket>,
    ) -> Option<Admitted> {
        let session = Arc::clone(self);
        self.dropping.fetch_add(1, SeqCst);
        pool::admit(self.lane(Purpose::Drop), move |_| {
            let failures = objects.into_iter().filter_map(|object| destroy::<P>(object).err());
            match ticket {
                Some(ticket) => {
                    session.answer(ticket, failures.last().map_or_else(|| Ok(null()), Err))
                }
                None => failures.for_each(|failure| P::log(&session, dropping_failed(&failure))),
            }
            session.dropping.fetch_sub(1, SeqCst);
        })
    }

    fn lane(self: &Arc<Self>, purpose: Purpose) -> Lane {
        Lane { owner: Arc::as_ptr(self).addr(), purpose, width: self.limits().threads }
    }

    fn answer(self: &Arc<Self>, ticket: Ticket, result: Result<Payload>) {
        let refs = result.as_ref().map(|payload| self.export(&payload.refs)).unwrap_or_default();
        let answer = match &result {
            Ok(payload) => Ok((&payload.bytes[..], &refs[..])),
            Err(failure) => Err(failure.clone()),
        };
        let mut state = self.state();
        let _token = ticket.id().and_then(|id| state.tokens.remove(id));
        state.peer.answer(ticket, answer);
        drop(state);
        // The other side may release a handle as soon as it has the answer, and expect it to be gone.
        if let Err(failure) = destroy::<P>((refs, result)) {
            P::log(self, dropping_failed(&failure));
        }
        P::flush(self);
    }

    /// Puts a new instance in the place of its stand-in, unless that has been destroyed meanwhile.
    fn finish_instance(
        self: &Arc<Self>,
        number: Option<u64>,
        unfinished: Arc<Unfinished>,
        made: Result<Arc<dyn Object>>,
    ) {
        let mut state = self.state();
        let is_standing = |number: &u64| {
            state
                .peer
                .object(*number)
                .is_some_and(|it| std::ptr::addr_eq(Arc::as_ptr(it), Arc::as_ptr(&unfinished)))
        };
        if let Some(number) = number.filter(is_standing) {
            // The stand-in is still held here, so dropping the peer's clone of it runs no destructor.
            drop(state.peer.set_instance(number, made.as_ref().ok().cloned()));
        }
        drop(state);
        *lock(&unfinished.made) = Some(made);
        unfinished.is_made.notify_all();
        let _ = destroy::<P>(unfinished);
    }
}

fn destroy<P: Pipe>(value: impl Sized) -> Result<()> {
    guard(P::SIDE.name(), || {
        Reactor::current().enter(|| drop(value));
        Ok(())
    })
}

fn instance_number(params: &[u8]) -> Option<u64> {
    #[derive(serde::Deserialize)]
    struct Numbered {
        instance: u64,
    }

    serde_json::from_slice(params).ok().map(|Numbered { instance }| instance)
}

/// Stands for an instance while its constructor runs.
#[derive(Default)]
struct Unfinished {
    made: Mutex<Option<Result<Arc<dyn Object>>>>,
    is_made: Condvar,
}

impl Object for Unfinished {
    fn call(&self, request: Request<'_>, sink: &mut Sink<'_>) -> Result<Vec<Ref>> {
        let made = self.is_made.wait_while(lock(&self.made), |made| made.is_none());
        let made = made.unwrap_or_else(PoisonError::into_inner).clone();
        match made {
            Some(Ok(object)) => object.call(request, sink),
            _ => Err(Failure::coded(code::ENCODING, "its instance could not be created")),
        }
    }

    fn as_any(&self) -> &dyn Any {
        self
    }
}
