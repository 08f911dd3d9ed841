//! One instance of a plugin in a process.

use std::any::Any;
use std::sync::{Arc, Mutex};

use plugin_core::{Delivery, Level, code};
use plugin_core_runtime::{
    BoxFuture, Object, OwnedRequest, Payload, Ref, Request, Scope, Sink, lock,
};
use plugin_core_wire::peer::Timeout;
use plugin_core_wire::{Limits, Result};

use super::connection::Process;
use super::executable::Executable;
use crate::delivery::loader::{Creation, Loader, next_number};
use crate::delivery::logger::Logger;
use crate::discover::ExecutableFile;

pub(crate) fn process(file: ExecutableFile) -> Arc<dyn Loader> {
    Arc::new(Executable::new(file))
}

impl Loader for Executable {
    fn delivery(&self) -> Delivery {
        Delivery::Executable
    }

    fn create(self: Arc<Self>, creation: Creation) -> plugin_core::Result<Arc<dyn Object>> {
        let logger = Logger::new(creation.context.clone());
        let created = Created::new(self.process(&creation)?, &creation, &logger)?;
        Ok(Arc::new(Instance { created: Mutex::new(created), executable: self, creation, logger }))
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
        let Payload { bytes, refs } = creation.request(number, session.features().handles, None);
        process.set_logger(number, Some(logger.clone()));
        let made = session
            .send(None, "$create", (&bytes, refs), process.call_timeout())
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
                    .send(None, "$destroy", (params.as_bytes(), Vec::new()), Some(timeout))?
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

/// It keeps what it was made from, so that a stateless one can be made again after its process is lost.
struct Instance {
    created: Mutex<Arc<Created>>,
    executable: Arc<Executable>,
    creation: Creation,
    logger: Logger,
}

impl Instance {
    fn needs_restart(&self, created: &Created) -> bool {
        self.creation.spec.is_stateless() && !created.process.is_alive()
    }
}

impl Object for Instance {
    fn call(&self, request: Request<'_>, sink: &mut Sink<'_>) -> Result<Vec<Ref>> {
        let mut created = Arc::clone(&lock(&self.created));
        if self.needs_restart(&created) {
            // No lock is held meanwhile, since an async caller takes it too.
            let fresh = Created::new(
                self.executable.process(&self.creation)?,
                &self.creation,
                &self.logger,
            )?;
            // Another thread may have been quicker. What is left over is dropped after the lock.
            let mut current = lock(&self.created);
            let is_first = Arc::ptr_eq(&current, &created);
            let _unused = if is_first { std::mem::replace(&mut *current, fresh) } else { fresh };
            created = Arc::clone(&current);
            drop(current);
        }
        Ok(sink.put(created.process.session.send_call(created.number, request)?.wait()?))
    }

    /// Starting a process blocks.
    fn is_async(&self, _method: &str) -> bool {
        !self.needs_restart(&lock(&self.created))
    }

    fn start(self: Arc<Self>, mut request: OwnedRequest) -> BoxFuture<Result<Payload>> {
        let created = Arc::clone(&lock(&self.created));
        let pending = created.process.session.send_call(created.number, request.lend());
        Box::pin(async move {
            let _held = created;
            pending?.await
        })
    }

    fn limits(&self) -> &Limits {
        &self.creation.settings.limits().calls
    }

    fn as_any(&self) -> &dyn Any {
        self
    }
}
