//! The checks that are the same for every delivery.

use std::sync::{Arc, mpsc};
use std::thread;
use std::time::Duration;

use plugin_core::{Cancel, Error, code};
use plugin_core_runtime::bridge::Open;
use plugin_core_runtime::{Object, Payload, Request, Sink, lock};
use plugin_core_wire::{Failure, Format};
use plugin_registry::{Entry, Limits};
use serde_json::{Value, json};

use super::rules::{
    BAD_ARGUMENTS, CANCELLATION, Finding, PASSED, PATIENCE, RESULT, Rule, UNKNOWN_FIELDS, Verdict,
    failed, skipped,
};
use super::stand_in::Stage;
use crate::model::{Api, Method, Type};
use crate::values::{Sampler, Validator};

/// How many batches of a stream are read.
const BATCHES: usize = 3;

/// Loading may include compiling a module.
const LOADING: Duration = Duration::from_secs(120);

#[derive(Clone)]
pub(super) struct Caller {
    pub(super) entry: Entry,
    pub(super) config: Value,
    pub(super) limits: Limits,
}

/// One call and its answer.
struct Exchange {
    sent: String,
    /// `None` if it has ignored its cancellation too.
    answer: Option<Result<Payload, Failure>>,
}

/// Runs `work` on a thread that is left behind if it takes too long.
fn within<T: Send + 'static>(
    time: Duration,
    work: impl FnOnce() -> T + Send + 'static,
) -> Option<T> {
    let (sender, outcome) = mpsc::channel();
    thread::spawn(move || sender.send(work()));
    outcome.recv_timeout(time).ok()
}

impl Exchange {
    fn code(&self) -> Option<&str> {
        self.answer.as_ref()?.as_ref().err()?.code()
    }

    fn fails(&self, faults: impl IntoIterator<Item = String>) -> Finding {
        let got = match &self.answer {
            None => "no answer".into(),
            Some(Ok(result)) => String::from_utf8_lossy(&result.bytes).into(),
            Some(Err(failure)) => {
                format!("the error {}", String::from_utf8_lossy(&failure.to_json()))
            }
        };
        failed([format!("sent: {}", self.sent), format!("got: {got}")].into_iter().chain(faults))
    }

    fn must_fail_with(&self, code: &str) -> Finding {
        if self.code() == Some(code) { PASSED } else { self.fails([]) }
    }
}

impl Caller {
    pub(super) fn open(&self) -> Result<Arc<dyn Object>, Error> {
        let Self { entry, config, limits } = self.clone();
        let time = if entry.delivery() == plugin_core::Delivery::Wasm {
            LOADING
        } else {
            limits.start_timeout()
        };
        let late = || Error::coded(code::TIMEOUT, format!("it made no instance within {time:?}"));
        Ok(within(time.saturating_add(PATIENCE), move || entry.open_object(&config))
            .ok_or_else(late)??)
    }

    pub(super) fn drop_in_time(&self, instance: Option<Arc<dyn Object>>) -> Finding {
        within(PATIENCE, move || drop(instance))
            .map_or(failed([format!("dropping an instance took more than {PATIENCE:?}")]), |()| {
                PASSED
            })
    }

    /// Calls `object`, or else a new instance. The call is cancelled if it takes too long.
    fn call(
        &self,
        object: Option<Arc<dyn Object>>,
        method: &str,
        args: Payload,
        cancel: Arc<Cancel>,
    ) -> Exchange {
        let (sent, method) =
            (format!("{method} {}", String::from_utf8_lossy(&args.bytes)), method.to_owned());
        let object = object.map_or_else(|| self.open(), Ok);
        let (sender, outcome) = mpsc::channel();
        let scope = Arc::clone(&cancel);
        thread::spawn(move || {
            let answer = object.as_ref().map_err(|error| error.clone().into()).and_then(|object| {
                let (request, mut bytes) = (
                    Request {
                        format: Format::Json,
                        method: &method,
                        args: &args.bytes,
                        refs: args.refs,
                        limits: object.limits(),
                    },
                    Vec::new(),
                );
                let refs = scope.scope(|| object.call(request, &mut Sink::Buffer(&mut bytes)))?;
                Ok(Payload { bytes, refs })
            });
            sender.send(answer)
        });
        let answer = outcome.recv_timeout(PATIENCE).or_else(|_| {
            cancel.cancel();
            outcome.recv_timeout(self.limits.grace_period())
        });
        Exchange { sent, answer: answer.ok() }
    }

    pub(super) fn unknown_method(&self) -> Finding {
        let args = Payload { bytes: b"{}".into(), refs: Vec::new() };
        self.call(None, "method_of_a_later_version", args, Arc::default())
            .must_fail_with(code::UNKNOWN_METHOD)
    }

    pub(super) fn method(&self, api: &Arc<Api>, at: usize, record: &mut dyn FnMut(Rule, Finding)) {
        let method = &api.interfaces[0].methods[at];
        let stage =
            |cancel| Arc::new(Stage { api: Arc::clone(api), cancel, faults: Default::default() });
        let attempt = |stage: &Arc<Stage>, adds_fields, cancel, spoil: &dyn Fn(&mut Value)| {
            let mut sampler = Sampler::new(api);
            sampler.adds_fields = adds_fields;
            let mut args = sampler.fields(&method.args, false).unwrap_or(json!({}));
            spoil(&mut args);
            (
                self.call(None, &method.name, stage.payload(&args, sampler.refs.clone()), cancel),
                sampler,
            )
        };
        let plain = stage(None);
        let (sound, sampler) = attempt(&plain, false, Arc::default(), &|_| {});
        match sound.code() {
            Some(code::UNKNOWN_METHOD) if method.has_default => {
                return record(RESULT, skipped("it leaves this to the default body"));
            }
            Some(code::CANCELLED) => {
                return record(RESULT, skipped(format!("it gave no answer within {PATIENCE:?}")));
            }
            _ if sound.answer.is_none() => return record(CANCELLATION, sound.fails([])),
            Some(code::ENCODING) if sampler.has_guessed => {
                record(RESULT, skipped("sound arguments can't be made up for it"))
            }
            _ => {
                let finding = self.judge(&plain, method, &sound);
                let has_failed = finding.0 == Verdict::Failed;
                record(RESULT, finding);
                if has_failed {
                    return;
                }
                let (newer, _) = attempt(&stage(None), true, Arc::default(), &|_| {});
                let is_same = newer
                    .answer
                    .as_ref()
                    .is_some_and(|it| it.is_ok() || newer.code() == sound.code());
                record(UNKNOWN_FIELDS, if is_same { PASSED } else { newer.fails([]) });
            }
        }
        if let Some(arg) = method
            .args
            .iter()
            .find(|arg| arg.is_required && (!api.is_typed() || *api.resolve(&arg.ty) != Type::Any))
        {
            let mut validator = Validator { api, refs: Vec::new(), streams: Vec::new() };
            let wrong = [json!(true), json!("wrong")]
                .into_iter()
                .find(|it| validator.value(&arg.ty, it).is_err());
            let spoil = |value: Option<Value>| {
                let spoil = |args: &mut Value| {
                    _ = args.as_object_mut().map(|args| {
                        value
                            .clone()
                            .map_or(args.remove(&arg.name), |it| args.insert(arg.name.clone(), it))
                    })
                };
                attempt(&stage(None), false, Arc::default(), &spoil)
                    .0
                    .must_fail_with(code::ENCODING)
            };
            let mut findings =
                [None].into_iter().filter(|_| api.is_typed()).chain(wrong.map(Some)).map(spoil);
            let unchecked =
                if api.is_typed() { PASSED } else { skipped("the interface has no `schema`") };
            record(BAD_ARGUMENTS, findings.find(|finding| *finding != PASSED).unwrap_or(unchecked));
        }
        // A process is tried directly, since the registry does not wait for its answer.
        if !sampler.refs.is_empty() && self.entry.delivery() != plugin_core::Delivery::Executable {
            let cancel = Arc::new(Cancel::new());
            let trigger = Arc::clone(&cancel);
            let (cancelled, _) =
                attempt(&stage(Some(Box::new(move || trigger.cancel()))), false, cancel, &|_| {});
            let has_stopped = cancelled.answer.as_ref().is_some_and(|it| {
                !it.as_ref().is_err_and(|it| it.to_string().contains("grace period"))
            });
            record(CANCELLATION, if has_stopped { PASSED } else { cancelled.fails([]) });
        }
    }

    /// Checks an answer, the first items of each stream in it, and the callbacks that all this has led to.
    fn judge(&self, stage: &Stage, method: &Method, exchange: &Exchange) -> Finding {
        let mut validator = Validator { api: &stage.api, refs: Vec::new(), streams: Vec::new() };
        let fault = match &exchange.answer {
            Some(Ok(result)) => {
                validator.refs = result.refs.iter().map(|it| it.kind).collect();
                parse(&result.bytes)
                    .and_then(|value| validator.value(&method.result, &value))
                    .err()
                    .or_else(|| {
                        validator.streams.iter().find_map(|&(at, item)| {
                            self.read_stream(&stage.api, &result.refs[at].object, item).err()
                        })
                    })
            }
            Some(Err(failure)) if !failure.is_delivery() => {
                let data = parse(&failure.to_json()).unwrap_or_default()["data"].take();
                method
                    .error
                    .as_ref()
                    .filter(|_| !data.is_null())
                    .and_then(|ty| validator.value(ty, &data).err())
                    .map(|it| format!("its `data`: {it}"))
            }
            _ => Some("that is a failed delivery, and no error of the plugin's own".into()),
        };
        let faults: Vec<_> = lock(&stage.faults).drain(..).take(1).chain(fault).collect();
        if faults.is_empty() { PASSED } else { exchange.fails(faults) }
    }

    fn read_stream(&self, api: &Api, stream: &Arc<dyn Object>, item: &Type) -> Result<(), String> {
        for _ in 0..BATCHES {
            let next = self.call(
                Some(Arc::clone(stream)),
                "$next",
                Payload { bytes: b"{}".into(), refs: Vec::new() },
                Arc::default(),
            );
            let quote = |fault: String| {
                format!(
                    "its stream answered `$next` with {}, where {fault}",
                    next.fails([]).1[1].trim_start_matches("got: ")
                )
            };
            let result = match &next.answer {
                Some(Ok(result)) => result,
                // A stream may be quiet for as long as it likes.
                _ if next.code() == Some(code::CANCELLED) => break,
                _ => return Err(quote("a batch is expected".into())),
            };
            let batch = parse(&result.bytes).map_err(&quote)?;
            let (items, is_done) =
                (batch["items"].as_array().map_or(&[][..], Vec::as_slice), batch["done"] == true);
            let mut validator = Validator {
                api,
                refs: result.refs.iter().map(|it| it.kind).collect(),
                streams: Vec::new(),
            };
            items.iter().try_for_each(|it| validator.value(item, it)).map_err(&quote)?;
            if batch["error"]["code"]
                .as_str()
                .is_some_and(|it| it.starts_with("plugin.") && it != code::CANCELLED)
            {
                return Err(quote("the error is a failed delivery".into()));
            } else if is_done {
                break;
            } else if items.is_empty() && batch["error"].is_null() {
                return Err(quote("`done` must be true, since there are no items".into()));
            }
        }
        Ok(())
    }
}

fn parse(json: &[u8]) -> Result<Value, String> {
    serde_json::from_slice(json).map_err(|error| format!("it is not JSON: {error}"))
}
