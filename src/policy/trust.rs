//! The `trust` key: on an untrusted server, the user approves each write.

use super::{CallInfo, Permit, Policy};
use crate::api::error::Error;
use crate::config::Trust;

pub(crate) struct TrustPolicy;

impl Policy for TrustPolicy {
    fn check(&self, call: &CallInfo<'_>, permit: &mut Permit) -> Result<(), Error> {
        permit.writes_need_approval |= call.server.call_settings.trust == Trust::Untrusted;
        Ok(())
    }
}
