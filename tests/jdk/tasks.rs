//! Gated tasks that record what becomes of them.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Arc, Mutex, MutexGuard};
use std::thread::{self, ThreadId};

use shiftwork::interrupt;

#[derive(Default)]
pub struct Record {
    pub waiting: BTreeSet<usize>,
    pub running: BTreeSet<usize>,
    /// Tasks that workers started in this step. Those of one step race, so they have no order.
    pub started: BTreeSet<usize>,
    /// What befell other tasks in this step: `c` ran on the caller, `d` was dropped unrun.
    pub unpooled: Vec<String>,
    /// Whether each task that has ended saw an interrupt.
    pub interrupted: BTreeMap<usize, bool>,
}

#[derive(Default)]
pub struct Tasks {
    record: Arc<Mutex<Record>>,
    gates: Vec<Sender<()>>,
}

impl Tasks {
    pub fn record(&self) -> MutexGuard<'_, Record> {
        self.record.lock().unwrap()
    }

    pub fn make(&mut self) -> (usize, impl FnOnce() + Send + use<>) {
        let (id, (opener, gate)) = (self.gates.len(), mpsc::channel());
        self.gates.push(opener);
        self.record().waiting.insert(id);
        let task = Task { id, gate, caller: thread::current().id(), record: self.record.clone() };
        (id, move || task.run())
    }

    pub fn open(&self, id: usize) {
        self.gates[id].send(()).unwrap();
    }
}

struct Task {
    id: usize,
    gate: Receiver<()>,
    caller: ThreadId,
    record: Arc<Mutex<Record>>,
}

impl Task {
    fn run(self) {
        let mut record = self.record.lock().unwrap();
        record.waiting.remove(&self.id);
        if thread::current().id() == self.caller {
            record.unpooled.push(format!("c{}", self.id));
            return;
        }
        record.running.insert(self.id);
        record.started.insert(self.id);
        drop(record);
        // An error means that the scenario is over, which opens every gate.
        let _ = self.gate.recv();
        let mut record = self.record.lock().unwrap();
        record.running.remove(&self.id);
        record.interrupted.insert(self.id, interrupt::requested());
    }
}

impl Drop for Task {
    fn drop(&mut self) {
        let mut record = self.record.lock().unwrap();
        if record.waiting.remove(&self.id) {
            record.unpooled.push(format!("d{}", self.id));
        }
    }
}
