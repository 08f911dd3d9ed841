//! Makes an instance of a module, and makes a stateless one again after it has ended.

use std::any::Any;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::task::Poll;

use plugin_core_runtime::link::Link;
use plugin_core_runtime::{BoxFuture, Object, OwnedRequest, Payload, Ref, Request, Sink, lock};
use plugin_core_wire::module::{DONE, write_refs};
use plugin_core_wire::{Failure, Format, Limits, Result, code};
use plugin_registry_engine::Launch;
use wasmtime::{InstancePre, UpdateDeadline, WasmParams, WasmResults};

use crate::engine::engine;
use crate::grants::Grants;
use crate::guest::{Guest, WeakLink};
use crate::state::{Budget, Exports, Quota, State, misuse};
use crate::step::{self, Store};
use crate::wasi;

/// All that it takes to make an instance.
pub(crate) struct Recipe {
    pub(crate) linked: InstancePre<State>,
    pub(crate) launch: Arc<Launch>,
    pub(crate) grants: Grants,
    pub(crate) cache_dir: Option<PathBuf>,
    pub(crate) memory_bytes: usize,
    pub(crate) output_bytes: usize,
}

#[derive(Clone)]
struct Running {
    object: Arc<dyn Object>,
    link: Arc<Link<Guest>>,
}

impl Recipe {
    pub(crate) fn instance(self) -> Result<Arc<dyn Object>> {
        let running = self.start()?;
        Ok(match self.launch.spec.is_stateless() {
            true => Arc::new(Restarting { running: Mutex::new(running), recipe: self }),
            false => running.object,
        })
    }

    fn start(&self) -> Result<Running> {
        let Self { launch, grants, .. } = self;
        let link = Link::new(
            Guest::new(Arc::clone(launch)),
            launch.limits,
            launch.format,
            launch.takes_handles,
        );
        link.boundary.turns.open(self.store(&link)?);
        let Payload { bytes, mut refs } =
            (launch.request)(&|service| grants.services.contains(&&*service.kind));
        let services = if refs.is_empty() { Vec::new() } else { link.export(&mut refs)? };
        let (input, mut object) = ([Vec::new(), bytes, write_refs(&services)], 0);
        let created = link.boundary.step(&mut Budget::new(0), input, |store| {
            self.instantiate(store)?;
            object = step::create(store)?;
            Ok(DONE)
        });
        let Poll::Ready(created) = created? else { return Err(misuse("its creation is pending")) };
        created.map(|_| Running { object: link.instance(object), link })
    }

    fn store(&self, link: &Arc<Link<Guest>>) -> Result<wasmtime::Store<State>> {
        let Self { launch, grants, cache_dir, memory_bytes, output_bytes, .. } = self;
        let (wasi, files) = wasi::context(grants, &launch.places, cache_dir.as_deref())?;
        let (exports, output, frames, tickets, last_ticket, ended) = Default::default();
        let state = State {
            key: link.boundary.turns.key(),
            launch: Arc::clone(launch),
            host: Arc::new(WeakLink(Arc::downgrade(link))),
            signals: Arc::clone(&link.boundary.signals),
            quota: Quota {
                memory_bytes: *memory_bytes,
                output_bytes: *output_bytes,
                table_elements: 0,
                held: 0,
            },
            exports,
            wasi,
            files,
            output,
            frames,
            tickets,
            last_ticket,
            ended,
        };
        let mut store = wasmtime::Store::new(engine()?, state);
        store.limiter(|state| &mut state.quota);
        store.epoch_deadline_callback(|mut store| {
            Ok(store.data_mut().check().map(|()| UpdateDeadline::Continue(1))?)
        });
        Ok(store)
    }

    fn instantiate(&self, store: &mut Store<'_>) -> wasmtime::Result<()> {
        fn find<P: WasmParams, R: WasmResults>(
            instance: &wasmtime::Instance,
            store: &mut Store<'_>,
            name: &str,
        ) -> Result<wasmtime::TypedFunc<P, R>> {
            instance.get_typed_func(store, name).map_err(|error| {
                misuse(format_args!("its export `{name}` is missing or wrong ({error:#})"))
            })
        }

        let instance = self.linked.instantiate(&mut *store)?;
        if instance.get_func(&mut *store, "_start").is_some() {
            return Err(Failure::coded(
                code::LOAD,
                "it is a program with a `main`; build it as a library, which WASI calls a reactor",
            )
            .into());
        }
        let exports = Exports {
            memory: instance
                .get_memory(&mut *store, "memory")
                .ok_or_else(|| misuse("it exports no `memory`"))?,
            create: find(&instance, store, "plugin_create")?,
            call: find(&instance, store, "plugin_call")?,
            poll: find(&instance, store, "plugin_poll").ok(),
            destroy: find(&instance, store, "plugin_destroy")?,
        };
        store.data_mut().exports = Some(Arc::new(exports));
        find::<(), ()>(&instance, store, "_initialize")
            .map_or(Ok(()), |initialize| initialize.call(store, ()))
    }
}

/// An instance of a stateless plugin.
struct Restarting {
    running: Mutex<Running>,
    recipe: Recipe,
}

impl Restarting {
    fn live(&self) -> Option<Arc<dyn Object>> {
        let running = lock(&self.running);
        (!running.link.boundary.turns.has_ended()).then(|| Arc::clone(&running.object))
    }

    fn restart(&self) -> Result<Arc<dyn Object>> {
        let fresh = self.recipe.start()?;
        let _old = std::mem::replace(&mut *lock(&self.running), fresh.clone());
        Ok(fresh.object)
    }
}

impl Object for Restarting {
    fn call(&self, request: Request<'_>, sink: &mut Sink<'_>) -> Result<Vec<Ref>> {
        self.live().map_or_else(|| self.restart(), Ok)?.call(request, sink)
    }

    /// Making an instance blocks.
    fn is_async(&self, _method: &str) -> bool {
        self.live().is_some()
    }

    fn start(self: Arc<Self>, request: OwnedRequest) -> BoxFuture<Result<Payload>> {
        plugin_core_runtime::start(self.live().unwrap_or(self), request)
    }

    fn format(&self) -> Format {
        self.recipe.launch.format
    }

    fn limits(&self) -> &Limits {
        &self.recipe.launch.limits
    }

    fn as_any(&self) -> &dyn Any {
        self
    }
}
