//! `tools.include` and `tools.exclude`. A filtered tool has no public name, but a request may give the server's.

use super::{CallInfo, Permit, Policy};
use crate::api::error::{Error, ErrorKind};

pub(crate) struct FilterPolicy;

impl Policy for FilterPolicy {
    fn check(&self, call: &CallInfo<'_>, _: &mut Permit) -> Result<(), Error> {
        match call.tool {
            Some(tool) if !call.server.filter.allows(tool) => {
                Err(Error::unknown(ErrorKind::UnknownTool, tool, None))
            }
            _ => Ok(()),
        }
    }
}
