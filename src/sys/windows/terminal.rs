//! The console's modes and input.

use std::io;

use winapi_util::console::{mode, set_mode};
use windows_sys::Win32::System::Console::ENABLE_ECHO_INPUT;
use winsafe::{HSTD, co};

pub fn discard_typed() -> io::Result<()> {
    // The guard would close our standard input.
    let flushed =
        HSTD::GetStdHandle(co::STD_HANDLE::INPUT).and_then(|mut it| it.leak().FlushConsoleInputBuffer());
    flushed.map_err(|code| io::Error::from_raw_os_error(code.raw() as i32))
}

pub struct SavedModes(u32);

impl SavedModes {
    pub fn new() -> io::Result<Self> {
        mode(winapi_util::HandleRef::stdin()).map(Self)
    }

    pub fn hide_input(&self) -> io::Result<()> {
        set_mode(winapi_util::HandleRef::stdin(), self.0 & !ENABLE_ECHO_INPUT)
    }
}

impl Drop for SavedModes {
    fn drop(&mut self) {
        let _ = set_mode(winapi_util::HandleRef::stdin(), self.0);
    }
}
