//! What a [`Peer`] does with each line that arrives.

use std::time::Instant;

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::value::RawValue;

use super::calls::Recipient;
use super::objects::unknown;
use super::{Batch, Event, Peer, Ref, Request, Side, Ticket};
use crate::message::{self, ErrorObject, INVALID_REQUEST, Message, PARSE_ERROR};
use crate::{Attachment, Failure, Result, code, too_many};

#[derive(Deserialize)]
struct ToObject<'a> {
    instance: u64,
    #[serde(default, borrow)]
    args: Option<&'a RawValue>,
}

#[derive(Deserialize)]
struct AboutCall<'a> {
    #[serde(borrow)]
    id: &'a RawValue,
}

#[derive(Deserialize)]
struct Announcement {
    length: u64,
}

impl<O: Clone> Peer<O> {
    /// The length of the attachment that the last line announced, until it has been received.
    pub fn expected_bytes(&self) -> Option<usize> {
        self.inbox.expected()
    }

    /// Keeps the attachment that was expected, for the next message.
    ///
    /// # Errors
    /// If its length is not the one that was announced.
    pub fn receive_attachment(&mut self, bytes: Attachment) -> Result<()> {
        self.inbox.add(bytes)
    }

    /// Acts on one line.
    ///
    /// # Errors
    /// If a plugin has broken the protocol, so that the host should end it. A plugin answers what is
    /// malformed as JSON-RPC says, and goes on. Neither side can go on after a wrong `$attachment`, since it
    /// can't tell where the next line starts.
    pub fn receive(&mut self, line: &[u8], now: Instant) -> Result<()> {
        match message::trimmed(line) {
            _ if self.closed.is_some() => {}
            [] => {}
            batch @ [b'[', ..] if self.side == Side::Plugin => self.receive_batch(batch, now)?,
            json => self.receive_one(json, None, now)?,
        }
        if self.unsent_answers
            > self
                .limits
                .calls
                .saturating_add(self.limits.handles)
                .saturating_add(self.limits.streams)
        {
            return Err(Failure::coded(
                code::PROTOCOL,
                "it sends requests and does not read the answers",
            ));
        }
        Ok(())
    }

    fn receive_batch(&mut self, json: &[u8], now: Instant) -> Result<()> {
        let items = serde_json::from_slice::<Vec<&RawValue>>(json).unwrap_or_default();
        if items.is_empty() {
            return self.receive_one(json, None, now);
        }
        self.last_batch += 1;
        let batch = self.last_batch;
        // It counts as unanswered itself, until all its items have been read.
        self.batches.insert(batch, Batch { unanswered: 1, lines: Vec::new() });
        items
            .iter()
            .try_for_each(|item| self.receive_one(item.get().as_bytes(), Some(batch), now))?;
        self.count_answer(Some(batch));
        Ok(())
    }

    fn receive_one(&mut self, json: &[u8], batch: Option<u64>, now: Instant) -> Result<()> {
        let (id, cause) = match Message::parse(json) {
            Ok(message)
                if message.id.is_some_and(|id| id.get().starts_with(['{', '[', 't', 'f'])) =>
            {
                (None, "its `id` is not a number or a string".into())
            }
            Ok(message)
                if message.method.as_deref() == Some("$attachment")
                    && self.features.attachments
                    && batch.is_none() =>
            {
                let Announcement { length } =
                    message.params().map_err(|failure| failure.with_code(code::PROTOCOL))?;
                return self.inbox.announce(length, &self.limits);
            }
            Ok(message) if message.method.is_some() => {
                match invalid(&message).filter(|_| self.side == Side::Plugin) {
                    Some(cause) => (message.id, cause.into()),
                    None => {
                        self.receive_request(&message, batch, now);
                        return Ok(());
                    }
                }
            }
            Ok(message) if message.result.is_none() && message.error.is_none() => {
                (message.id, "it has no `method`, `result` or `error`".into())
            }
            Ok(message) => {
                let id = message.id.and_then(|id| id.get().parse().ok());
                match id.filter(|&id| self.calls.was_sent(id)) {
                    Some(id) => self.receive_reply(id, message),
                    // To answer a response would start an endless exchange.
                    None if self.side == Side::Plugin => _ = self.inbox.take(),
                    None => return Err(garbage(json, "its `id` is that of no request")),
                }
                return Ok(());
            }
            Err(error) => (None, error.to_string()),
        };
        if self.side == Side::Host {
            return Err(garbage(json, &cause));
        }
        self.inbox.take();
        let is_json = std::str::from_utf8(json)
            .is_ok_and(|text| serde_json::from_str::<IgnoredAny>(text).is_ok());
        let error =
            ErrorObject::malformed(if is_json { INVALID_REQUEST } else { PARSE_ERROR }, cause);
        self.begin_answer(id.map_or("null", RawValue::get), batch).value("error", &error).finish();
        Ok(())
    }

    /// Takes in what a message refers to. To a side that has no references, `refs` may mean something else.
    fn import(&mut self, message: &Message<'_>) -> (Vec<Ref<O>>, Result<()>) {
        let attachments = self.inbox.take();
        match message.refs() {
            Ok(refs) => self.objects.import(&refs, attachments, &self.limits),
            Err(error) if self.features.handles || self.features.attachments => (
                Vec::new(),
                Err(Failure::coded(code::PROTOCOL, format_args!("bad `refs`: {error}"))),
            ),
            Err(_) => (Vec::new(), Ok(())),
        }
    }

    fn receive_reply(&mut self, id: u64, message: Message<'_>) {
        let (recipient, lateness) = self.calls.finish(id);
        let (refs, checked) = self.import(&message);
        let failure = lateness.or(message.error.map(Into::into)).or(checked.err());
        match (recipient, failure) {
            (Recipient::Caller, None) => {
                let json = message.result.map_or("null", RawValue::get);
                return self.events.push_back(Event::Reply(id, Ok((json.into(), refs))));
            }
            (Recipient::Caller, Some(failure)) => {
                self.events.push_back(Event::Reply(id, Err(failure)))
            }
            (Recipient::Log, Some(failure)) => self.events.push_back(Event::ReleaseFailed(failure)),
            _ => {}
        }
        self.release_all(refs);
    }

    fn receive_request(&mut self, message: &Message<'_>, batch: Option<u64>, now: Instant) {
        let method = message.method.as_deref().unwrap_or_default();
        let (refs, checked) = self.import(message);
        let ticket = Ticket { id: message.id.map(|id| id.get().into()), batch };
        self.serving += 1;
        batch
            .and_then(|batch| self.batches.get_mut(&batch))
            .into_iter()
            .for_each(|it| it.unanswered += 1);

        let done = match (method, self.side) {
            ("$log", Side::Host) => {
                message.params().map(|log| self.events.push_back(Event::Log(log)))
            }
            ("$cancel", _) => message
                .params()
                .map(|AboutCall { id }| self.events.push_back(Event::Cancel(id.get().into()))),
            ("$queued" | "$started", Side::Host) => message.params().map(|AboutCall { id }| {
                self.calls.set_queued(
                    id.get().parse().unwrap_or_default(),
                    method == "$queued",
                    now,
                );
            }),
            ("$destroy", _) => match message
                .params()
                .map(|ToObject { instance, .. }| (instance, self.objects.remove(instance)))
            {
                Ok((_, Some(object))) => {
                    self.release_all(refs);
                    return self.events.push_back(Event::Release(ticket, object));
                }
                // A host destroys an instance whose creation it has given up, which may have failed.
                Ok(_) if self.side == Side::Plugin => Ok(()),
                Ok((number, None)) => Err(unknown(number)),
                Err(failure) => Err(failure),
            },
            _ => {
                // A plugin need not say how deep a call is. It can't be deeper than inside our deepest.
                let inferred = if self.side == Side::Host { self.calls.deepest() + 1 } else { 0 };
                let depth = message.depth().unwrap_or(inferred);
                match checked.and_then(|()| self.admit(message, method, depth)) {
                    Ok((target, args)) => {
                        // The answers to a batch share one line, so nothing can go between them.
                        let takes_attachments = message.takes_attachments()
                            && self.features.attachments
                            && batch.is_none();
                        let method = method.into();
                        let request = Request {
                            ticket,
                            target,
                            method,
                            args,
                            refs,
                            takes_attachments,
                            depth,
                        };
                        return self.events.push_back(Event::Request(request));
                    }
                    Err(failure) => Err(failure),
                }
            }
        };
        self.release_all(refs);
        self.answer(ticket, done.map(|()| (&b"null"[..], &[][..])));
    }

    /// The target and the arguments of a request that may run.
    fn admit(
        &self,
        message: &Message<'_>,
        method: &str,
        depth: u32,
    ) -> Result<(Option<O>, Vec<u8>)> {
        let json = |value: Option<&RawValue>| Vec::from(value.map_or("{}", RawValue::get));
        let no_method = || {
            Failure::coded(
                code::UNKNOWN_METHOD,
                format_args!("{} has no method `{method}`", self.side.name()),
            )
        };
        if self.serving > self.limits.calls {
            return Err(too_many("calls in flight", self.limits.calls));
        } else if self.side == Side::Plugin && ["$hello", "$create"].contains(&method) {
            return Ok((None, json(message.params)));
        } else if method.is_empty() || method.starts_with('$') && method != "$next" {
            return Err(no_method());
        }
        // Every other method is an object's, so without an object there is no such method.
        let ToObject { instance, args } = message.params().map_err(|failure| {
            let names_object =
                message.params.is_some_and(|params| params.get().contains(r#""instance""#));
            if names_object { failure } else { no_method().at("the request names no `instance`") }
        })?;
        self.limits.check_depth(depth)?;
        Ok((Some(self.objects.get(instance).ok_or_else(|| unknown(instance))?.clone()), json(args)))
    }

    fn release_all(&mut self, refs: Vec<Ref<O>>) {
        for reference in refs {
            match reference {
                Ref::Theirs(_, number) => self.release(number),
                Ref::Ours(_, object) => self.events.push_back(Event::Discard(object)),
                Ref::Attached(_) => {}
            }
        }
    }
}

/// Why JSON-RPC calls this request invalid, if it does. A host takes such requests, as it did in release 0.1.
fn invalid(request: &Message<'_>) -> Option<&'static str> {
    if request.jsonrpc.is_some_and(|version| version.get() != r#""2.0""#) {
        Some(r#"its `jsonrpc` is not "2.0""#)
    } else if request.params.is_some_and(|params| !params.get().starts_with(['{', '['])) {
        Some("its `params` is not an object or an array")
    } else {
        None
    }
}

/// The error for what a plugin wrote to stdout in place of a message.
pub fn garbage(line: &[u8], cause: &str) -> Failure {
    let start = String::from_utf8_lossy(&line[..line.len().min(200)]);
    let escaped = |c: char| match c {
        '"' | '\'' | '\\' => c.to_string(),
        _ => c.escape_debug().to_string(),
    };
    let start: String = start.trim_end().chars().map(escaped).collect();
    let message = format!(
        "it wrote `{start}` to stdout, which is no message of the protocol ({cause}); a plugin prints to stderr"
    );
    Failure::coded(code::PROTOCOL, message)
}
