//! Turns a list of rules into a seccomp program.

use libc::{BPF_ABS, BPF_ALU, BPF_AND, BPF_JEQ, BPF_JGT, BPF_JMP, BPF_LD, BPF_RET, BPF_W, c_int, c_long};
use seccompy::FilterAction;
use seccompy::bpf::{Architecture, BpfInstruction};

/// `mseal`. The calls after it look absent, and so do x32's: nobody has judged what they can do.
const LAST_CALL: u32 = 462;

// Offsets in `seccomp_data`.
const NUMBER: u32 = 0;
const ARCHITECTURE: u32 = 4;
const ARGUMENTS: u32 = 16;

/// The first rule that matches decides. A call that matches none is allowed.
pub(super) struct Rule {
    pub call: c_long,
    /// All must hold.
    pub tests: Vec<Test>,
    pub action: FilterAction,
}

/// Half of an argument.
#[derive(Clone, Copy)]
pub(super) struct Word {
    offset: u32,
    mask: u32,
}

#[derive(Clone, Copy)]
pub(super) struct Test {
    word: Word,
    value: u32,
    is_equal: bool,
}

/// The lower half, which is all that the kernel reads of an `int`.
pub(super) fn argument(index: u32) -> Word {
    Word { offset: ARGUMENTS + 8 * index, mask: u32::MAX }
}

impl Word {
    pub(super) fn upper_half(self) -> Self {
        Self { offset: self.offset + 4, ..self }
    }

    pub(super) fn masked(self, mask: c_int) -> Self {
        Self { mask: mask.cast_unsigned(), ..self }
    }

    pub(super) fn is(self, value: c_int) -> Test {
        Test { word: self, value: value.cast_unsigned(), is_equal: true }
    }

    pub(super) fn is_not(self, value: c_int) -> Test {
        Test { is_equal: false, ..self.is(value) }
    }

    pub(super) fn has_any(self, flags: c_int) -> Test {
        self.masked(flags).is_not(0)
    }
}

pub(super) fn fail(errno: c_int) -> FilterAction {
    FilterAction::Errno { errno: errno as u16 }
}

pub(super) fn compile(rules: &[Rule]) -> Vec<BpfInstruction> {
    let mut program = vec![
        load(ARCHITECTURE),
        jump(BPF_JEQ, Architecture::compile_time_arch() as u32, 1, 0),
        finish(FilterAction::KillProcess),
        load(NUMBER),
        jump(BPF_JGT, LAST_CALL, 0, 1),
        finish(fail(libc::ENOSYS)),
    ];
    for Rule { call, tests, action } in rules {
        // Three instructions for each test. One that fails goes to the load after the action.
        let length = 3 * tests.len() as u8;
        program.push(jump(BPF_JEQ, *call as u32, 0, length + 1 + u8::from(length > 0)));
        for (Test { word, value, is_equal }, done) in tests.iter().zip((3..).step_by(3)) {
            let out = length - done + 1;
            let (if_equal, if_not) = if *is_equal { (0, out) } else { (out, 0) };
            let mask = statement(BPF_ALU | BPF_AND, word.mask);
            program.extend([load(word.offset), mask, jump(BPF_JEQ, *value, if_equal, if_not)]);
        }
        program.push(finish(*action));
        program.extend((length > 0).then(|| load(NUMBER)));
    }
    program.push(finish(FilterAction::Allow));
    program
}

fn statement(code: u32, k: u32) -> BpfInstruction {
    BpfInstruction { code: code as u16, jt: 0, jf: 0, k }
}

fn load(offset: u32) -> BpfInstruction {
    statement(BPF_LD | BPF_W | BPF_ABS, offset)
}

fn jump(comparison: u32, value: u32, jt: u8, jf: u8) -> BpfInstruction {
    BpfInstruction { jt, jf, ..statement(BPF_JMP | comparison, value) }
}

fn finish(action: FilterAction) -> BpfInstruction {
    statement(BPF_RET, action.into())
}
