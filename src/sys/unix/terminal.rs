//! The terminal's modes and input.

use std::io;

use rustix::termios::{self, LocalModes, OptionalActions, QueueSelector, Termios};

/// Throws away what has been typed and not yet read.
pub fn discard_typed() -> io::Result<()> {
    Ok(termios::tcflush(io::stdin(), QueueSelector::IFlush)?)
}

/// Puts the terminal back as it was, however the question ends.
pub struct SavedModes(Termios);

impl SavedModes {
    pub fn new() -> io::Result<Self> {
        Ok(Self(termios::tcgetattr(io::stdin())?))
    }

    /// What is typed is not shown, but for the end of the line.
    pub fn hide_input(&self) -> io::Result<()> {
        let mut hidden = self.0.clone();
        hidden.local_modes = (hidden.local_modes - LocalModes::ECHO) | LocalModes::ECHONL;
        Ok(termios::tcsetattr(io::stdin(), OptionalActions::Now, &hidden)?)
    }
}

impl Drop for SavedModes {
    fn drop(&mut self) {
        let _ = termios::tcsetattr(io::stdin(), OptionalActions::Now, &self.0);
    }
}
