//! One instance of a plugin in a process.

use std::any::Any;
use std::sync::{Arc, Mutex};

use plugin_core::{Delivery, Level, code};
use plugin_core_runtime::{
    BoxFuture, Object, OwnedRequest, Payload, Ref, Request, Scope, Sink, block_on, lock,
};
use plugin_core_wire::peer::Timeout;
use plugin_core_wire::{Format, Limits, Result};

use super::connection::Process;
use super::executable::Executable;
use super::queue::Turn;
use crate::delivery::loader::{Creation, Loader, next_number};
use crate::delivery::logger::Logger;
use crate::discover::ExecutableFile;

pub(crate) fn process(file: ExecutableFile, processes: usize) -> Arc<dyn Loader> {
    Arc::new(Executable::new(file, processes))
}

impl Loader for Executable {
    fn delivery(&self) -> Delivery {
        Delivery::Executable
    }

    fn create(self: Arc<Self>, creation: Creation) -> plugin_core::Result<Arc<dyn Object>> {
        let logger = Logger::new(creation.context.clone());
        let first = Created::new(self.process(0, &creation)?, &creation, &logger)?;
        let width = self.turn_width(&creation.spec, &first.process);
        let format = first.process.session.format();
        let created = [Some(first)]
            .into_iter()
            .chain((1..width.unwrap_or(1)).map(|_| None))
            .map(Mutex::new)
            .collect();
        let instance = Arc::new(Instance { created, executable: self, creation, logger, format });
        Ok(match width {
            Some(_) => Arc::new(Serial(instance)),
            None => Arc::new(Placed { instance, place: 0, _turn: None }),
        })
    }

    fn private_copy(&self) -> plugin_core::Result<Option<Arc<dyn Loader>>> {
        Ok(Some(Arc::new(self.with_private_copy()?)))
    }
}

/// An instance as one process has it. Dropping this destroys it there.
struct Created {
    process: Arc<Process>,
    number: u64,
    logger: Logger,
}

impl Created {
    fn new(process: Arc<Process>, creation: &Creation, logger: &Logger) -> Result<Arc<Self>> {
        let (number, session) = (next_number(), &process.session);
        let Payload { bytes, refs } =
            creation.request(number, |_| session.features().handles, None);
        process.set_logger(number, Some(logger.clone()));
        let made = session
            .send("$create", (&bytes, refs), process.call_timeout())
            .and_then(|it| it.wait());
        if let Err(failure) = made {
            // A constructor that was given up may finish all the same.
            if matches!(failure.code(), Some(code::CANCELLED | code::TIMEOUT)) {
                session.release(number);
            }
            process.set_logger(number, None);
            return Err(failure);
        }
        Ok(Arc::new(Self { process, number, logger: logger.clone() }))
    }
}

impl Drop for Created {
    fn drop(&mut self) {
        let Self { process, number, logger } = self;
        if process.is_alive() {
            let (params, timeout) =
                (format!(r#"{{"instance":{number}}}"#), Timeout::Destroy(process.grace_period()));
            let destroy = || {
                process
                    .session
                    .send("$destroy", (params.as_bytes(), Vec::new()), Some(timeout))?
                    .wait()
            };
            // It has to go even if the work that drops it has been cancelled.
            if let Err(failure) = Scope::default().enter(destroy)
                && failure.code() != Some(code::UNKNOWN_METHOD)
            {
                logger.context.log(Level::Error, format_args!("dropping an instance: {failure:#}"));
            }
        }
        process.set_logger(*number, None);
    }
}

/// It keeps what it was made from, so that a stateless one can be made again: in another process, or after its
/// process is lost.
struct Instance {
    /// Its counterpart in the process of each place that it may use.
    created: Box<[Mutex<Option<Arc<Created>>>]>,
    executable: Arc<Executable>,
    creation: Creation,
    logger: Logger,
    /// What its first process takes.
    format: Format,
}

impl Instance {
    /// Its counterpart in this place, unless that has to be made first.
    fn existing(&self, place: usize) -> Option<Arc<Created>> {
        let created = lock(&self.created[place]).clone();
        created.filter(|created| !self.creation.spec.is_stateless() || created.process.is_alive())
    }

    fn make(&self, place: usize) -> Result<Arc<Created>> {
        // No lock is held meanwhile, since an async caller takes it too.
        let fresh = Created::new(
            self.executable.process(place, &self.creation)?,
            &self.creation,
            &self.logger,
        )?;
        let mut current = lock(&self.created[place]);
        // Another thread may have been quicker. What is left over is dropped after the lock.
        let (kept, _unused) = match current.clone().filter(|it| it.process.is_alive()) {
            Some(other) => (other, Some(fresh)),
            None => (Arc::clone(&fresh), current.replace(fresh)),
        };
        drop(current);
        Ok(kept)
    }

    fn limits(&self) -> &Limits {
        &self.creation.settings.limits().calls
    }
}

/// An instance, as the process in one place serves it.
struct Placed {
    instance: Arc<Instance>,
    place: usize,
    _turn: Option<Turn>,
}

impl Object for Placed {
    fn call(&self, request: Request<'_>, sink: &mut Sink<'_>) -> Result<Vec<Ref>> {
        let created = self
            .instance
            .existing(self.place)
            .map_or_else(|| self.instance.make(self.place), Ok)?;
        Ok(sink.put(created.process.session.send_call(created.number, request)?.wait()?))
    }

    /// Starting a process blocks.
    fn is_async(&self, _method: &str) -> bool {
        self.instance.existing(self.place).is_some()
    }

    fn start(self: Arc<Self>, mut request: OwnedRequest) -> BoxFuture<Result<Payload>> {
        let Some(created) = self.instance.existing(self.place) else {
            return plugin_core_runtime::start(self, request);
        };
        let pending = created.process.session.send_call(created.number, request.lend());
        Box::pin(async move {
            let _held = (created, self);
            pending?.await
        })
    }

    fn format(&self) -> Format {
        self.instance.format
    }

    fn limits(&self) -> &Limits {
        self.instance.limits()
    }

    fn as_any(&self) -> &dyn Any {
        self
    }
}

/// An instance whose calls take turns.
struct Serial(Arc<Instance>);

impl Serial {
    async fn place(&self) -> Result<Placed> {
        let Instance { created, executable, .. } = &*self.0;
        let turn = executable
            .queue
            .turn(created.len(), self.0.limits().calls, |place| executable.activity(place))
            .await?;
        Ok(Placed { instance: Arc::clone(&self.0), place: turn.place, _turn: Some(turn) })
    }
}

impl Object for Serial {
    fn call(&self, request: Request<'_>, sink: &mut Sink<'_>) -> Result<Vec<Ref>> {
        block_on(self.place())?.call(request, sink)
    }

    fn is_async(&self, _method: &str) -> bool {
        true
    }

    fn start(self: Arc<Self>, request: OwnedRequest) -> BoxFuture<Result<Payload>> {
        Box::pin(async move { Arc::new(self.place().await?).start(request).await })
    }

    fn format(&self) -> Format {
        self.0.format
    }

    fn limits(&self) -> &Limits {
        self.0.limits()
    }

    fn as_any(&self) -> &dyn Any {
        self
    }
}
