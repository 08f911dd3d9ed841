//! An attachment as a reference in a value, so that it travels as handles and streams do.

use std::any::Any;
use std::sync::Arc;

use plugin_core_wire::{Attachment, Failure, RefKind, Result, code};

use crate::object::{Object, Payload, Ref, Request, Sink};

impl Object for Attachment {
    fn call(&self, _request: Request<'_>, _sink: &mut Sink<'_>) -> Result<Vec<Ref>> {
        Err(Failure::coded(code::UNKNOWN_METHOD, "an attachment has no methods"))
    }

    fn as_any(&self) -> &dyn Any {
        self
    }
}

impl From<Attachment> for Ref {
    fn from(bytes: Attachment) -> Self {
        Self { kind: RefKind::Attachment, object: Arc::new(bytes) }
    }
}

impl Ref {
    /// Its bytes, if it is an attachment.
    pub fn attachment(&self) -> Option<&Attachment> {
        self.object.as_any().downcast_ref()
    }
}

impl Payload {
    /// The length of the value and of its attachments.
    pub fn size(&self) -> usize {
        let attached = self.refs.iter().filter_map(Ref::attachment);
        self.bytes.len() + attached.map(|bytes| bytes.len()).sum::<usize>()
    }
}
