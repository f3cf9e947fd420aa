//! Stands in for `sandbox` where nothing can be confined.

/// What this machine can enforce.
#[derive(Clone, Copy, Debug)]
pub enum Abilities {}

impl Abilities {
    /// The error has the reason, and the fix.
    pub fn of_machine() -> Result<Self, (&'static str, &'static str)> {
        Err(match cfg!(feature = "sandbox") {
            true => (
                "only Linux on x86-64 or ARM64 can confine a server",
                "run the server in a container, or remove `sandbox` to run it unconfined",
            ),
            false => (
                "this build of hermes-mcp has no sandbox",
                "build it with the Cargo feature `sandbox`, or remove `sandbox` to run the server unconfined",
            ),
        })
    }

    /// The error is the reason.
    pub fn check_host_list(self) -> Result<(), &'static str> {
        match self {}
    }

    /// What a confined server can do here, though it could not elsewhere.
    pub fn gap(self) -> Option<String> {
        match self {}
    }

    /// What a confined server cannot do here, though it could elsewhere.
    pub fn restrictions(self) -> Vec<&'static str> {
        match self {}
    }

    /// The version of Landlock's interface.
    pub fn landlock(self) -> i32 {
        match self {}
    }
}
