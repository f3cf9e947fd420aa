//! Makes a result ready for the host. Only media costs anything now; the rest is rendered on demand.

use std::sync::Arc;

use memchr::memmem;

use super::Hub;
use crate::catalog::utility::Utility;
use crate::host::output::ToolOutput;
use crate::messages::registry::{Route, Snapshot};
use crate::protocol::json::Json;
use crate::render::block::Block;
use crate::render::envelope::Rendering;
use crate::render::media::{self, Attachments};

/// Up to this size, looking for media on the caller's thread is cheaper than leaving it.
const INLINE_LOOK: usize = 64 << 10;

impl Hub {
    /// `route` led to the result. There is none if the hub answered by itself.
    pub(super) async fn output(&self, snapshot: &Snapshot, route: Option<&Route>, raw: Json) -> ToolOutput {
        let utility = route.and_then(|route| route.utility);
        let rendering = Rendering {
            is_report: route.is_none() || utility.is_some_and(|utility| utility != Utility::ReadResource),
            redactor: route.map(|route| route.member.server.redactor.clone()).unwrap_or_default(),
            limit: snapshot.max_result_chars,
            reader: route.filter(|_| mentions(&raw, "resource_link")).and_then(|it| reader(snapshot, it)),
            attachments: Attachments::new(),
        };
        let output = ToolOutput::new(raw, rendering);
        if !may_have_media(output.raw()) {
            return output;
        }
        let (home, copy) = (self.lock_config().home().to_owned(), output.clone());
        let save = move || (!copy.is_error()).then(|| media::save_all(&Block::all_in(copy.raw()), &home));
        output.with_attachments(self.0.system.off_thread(save).await.flatten().unwrap_or_default())
    }
}

fn may_have_media(result: &Json) -> bool {
    let is_binary = |block: &Block| matches!(block, Block::Binary(_));
    (mentions(result, r#""data""#) || mentions(result, r#""blob""#))
        && (result.len() > INLINE_LOOK || Block::all_in(result).iter().any(is_binary))
}

fn mentions(result: &Json, word: &str) -> bool {
    memmem::find(result.as_str().as_bytes(), word.as_bytes()).is_some()
}

/// The tool that reads resources from the same server as `route`.
fn reader(snapshot: &Snapshot, route: &Route) -> Option<Arc<str>> {
    let reads = |other: &Route| {
        other.utility == Some(Utility::ReadResource) && Arc::ptr_eq(&other.member, &route.member)
    };
    snapshot.routes.iter().find(|(_, other)| reads(other)).map(|(name, _)| name.clone())
}
