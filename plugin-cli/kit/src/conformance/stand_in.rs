//! The host's handles and streams, made up from their types.

use std::any::Any;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use plugin_core_runtime::{Object, Payload, Ref, Request, Scope, Sink, lock};
use plugin_core_wire::{Failure, Format, RefKind, Result, code};
use serde_json::{Value, json};

use crate::model::{Api, Type};
use crate::values::{Sampler, Validator};

/// What the stand-ins of one call share.
pub(super) struct Stage {
    pub(super) api: Arc<Api>,
    /// If set, the first callback cancels the call, and waits for that to come back through the plugin.
    pub(super) cancel: Option<Box<dyn Fn() + Send + Sync>>,
    /// What was wrong with the plugin's callbacks.
    pub(super) faults: Mutex<Vec<String>>,
}

impl Stage {
    /// A value, with a stand-in for each handle and stream in it.
    pub(super) fn payload(self: &Arc<Self>, value: &Value, refs: Vec<Type>) -> Payload {
        let refs = refs.into_iter().map(|ty| Ref {
            kind: kind_of(&ty),
            object: Arc::new(StandIn { stage: Arc::clone(self), ty }),
        });
        Payload { bytes: value.to_string().into(), refs: refs.collect() }
    }
}

pub(super) fn kind_of(ty: &Type) -> RefKind {
    if matches!(ty, Type::Stream(_)) { RefKind::Stream } else { RefKind::Handle }
}

struct StandIn {
    stage: Arc<Stage>,
    ty: Type,
}

impl Object for StandIn {
    fn call(&self, request: Request<'_>, sink: &mut Sink<'_>) -> Result<Vec<Ref>> {
        let Stage { api, cancel, faults } = &*self.stage;
        if let Some(cancel) = cancel {
            cancel();
            (0..100)
                .take_while(|_| !Scope::is_cancelled())
                .for_each(|_| std::thread::sleep(Duration::from_millis(1)));
            return Err(Failure::cancelled());
        }
        let mut sampler = Sampler::new(api);
        let result = match &self.ty {
            Type::Handle(at) => {
                let interface = &api.interfaces[*at];
                let unknown = || {
                    Failure::coded(
                        code::UNKNOWN_METHOD,
                        format_args!("{} has no method `{}`", interface.kind, request.method),
                    )
                };
                let method = interface
                    .methods
                    .iter()
                    .find(|it| it.name == request.method)
                    .ok_or_else(unknown)?;
                // Arguments in MessagePack come from Rust, whose compiler has checked them.
                if let Ok(args) = serde_json::from_slice::<Value>(request.args) {
                    let mut validator = Validator {
                        api,
                        refs: request.refs.iter().map(|it| it.kind).collect(),
                        streams: Vec::new(),
                    };
                    let fault = validator.fields(&method.args, &args).err();
                    lock(faults).extend(fault.map(|fault| {
                        format!(
                            "it called {}.{} with {args}, where {fault}",
                            interface.kind, method.name
                        )
                    }));
                }
                sampler.value(&method.result).into()
            }
            Type::Stream(item) => {
                json!({"items": Vec::from_iter(sampler.value(item)), "done": true})
            }
            _ => Value::Null,
        };
        let mut payload = self.stage.payload(&result, sampler.refs);
        if request.format == Format::MessagePack {
            payload.bytes = rmp_serde::to_vec(&result).unwrap_or_default();
        }
        Ok(sink.put(payload))
    }

    fn as_any(&self) -> &dyn Any {
        self
    }
}
