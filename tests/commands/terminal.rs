//! A command on a pseudo-terminal.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{Read as _, Write as _};
use std::os::unix::ffi::OsStrExt as _;
use std::os::unix::fs::OpenOptionsExt as _;
use std::process::Command;
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};

use rustix::fs::OFlags;
use rustix::io::{FdFlags, fcntl_setfd};
use rustix::process::{Pid, Signal, kill_process};
use rustix::pty::{OpenptFlags, grantpt, openpt, ptsname, unlockpt};
use rustix::termios::{Winsize, tcsetwinsize};

use crate::cli::Running;
use crate::support::wait_until;

pub struct Terminal {
    child: Running,
    keyboard: File,
    screen: Arc<Mutex<Vec<u8>>>,
    reader: JoinHandle<()>,
}

impl Terminal {
    pub fn start(mut command: Command, columns: u16) -> Self {
        let master = openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY).unwrap();
        fcntl_setfd(&master, FdFlags::CLOEXEC).unwrap();
        grantpt(&master).and_then(|()| unlockpt(&master)).unwrap();
        let name = ptsname(&master, Vec::new()).unwrap();
        let mut options = File::options();
        options.read(true).write(true).custom_flags(OFlags::NOCTTY.bits().cast_signed());
        let slave = options.open(OsStr::from_bytes(name.as_bytes())).unwrap();
        tcsetwinsize(&slave, Winsize { ws_row: 24, ws_col: columns, ws_xpixel: 0, ws_ypixel: 0 }).unwrap();
        command.env("TERM", "xterm").stdin(slave.try_clone().unwrap()).stdout(slave.try_clone().unwrap());
        let child = Running::spawn(command.stderr(slave));

        let (keyboard, screen) = (File::from(master), Arc::new(Mutex::new(Vec::new())));
        let (mut source, sink) = (keyboard.try_clone().unwrap(), Arc::clone(&screen));
        let reader = thread::spawn(move || {
            let mut chunk = [0; 4096];
            while let Ok(length @ 1..) = source.read(&mut chunk) {
                sink.lock().unwrap().extend(&chunk[..length]);
            }
        });
        Self { child, keyboard, screen, reader }
    }

    /// Types `keys` once `question` is on the screen.
    #[track_caller]
    pub fn answer(&mut self, question: &str, keys: &str) {
        self.answer_after("", question, keys);
    }

    /// For a question that has been asked before.
    pub fn answer_after(&mut self, mark: &str, question: &str, keys: &str) {
        wait_until(question, || {
            let screen = String::from_utf8_lossy(&self.screen.lock().unwrap()).into_owned();
            screen.split_once(mark).is_some_and(|(_, rest)| rest.contains(question))
        });
        self.keyboard.write_all(keys.as_bytes()).unwrap();
    }

    /// What Ctrl-C would do, if this were the command's controlling terminal.
    pub fn interrupt(&self) {
        kill_process(Pid::from_child(&self.child.0), Signal::INT).unwrap();
    }

    /// All that was written to the terminal.
    #[track_caller]
    pub fn exits(mut self, code: i32) -> String {
        let status = self.child.wait();
        self.reader.join().unwrap();
        let screen = String::from_utf8_lossy(&self.screen.lock().unwrap()).into_owned();
        assert_eq!(status.code(), Some(code), "{screen}");
        screen
    }
}
