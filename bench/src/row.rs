//! A row: one piece of work, and the pools entered for it. In every measure, less is better.

use crate::machine::Machine;

pub struct Row {
    pub name: String,
    pub title: String,
    pub measures: &'static [&'static str],
    pub entrants: Vec<Entrant>,
    pub machine: Machine,
    pub most_samples: usize,
}

impl Row {
    /// For a count, which does not vary between runs.
    pub fn once(self) -> Self {
        self.at_most(1)
    }

    /// For a row whose samples take long.
    pub fn at_most(self, most_samples: usize) -> Self {
        Self { most_samples, ..self }
    }

    pub fn on(self, machine: Machine) -> Self {
        Self { machine, ..self }
    }
}

pub struct Entrant {
    pub name: &'static str,
    pub sample: Box<dyn Fn() -> Vec<f64>>,
}

pub fn row(
    name: impl Into<String>,
    title: impl Into<String>,
    measures: &'static [&str],
    entrants: Vec<Entrant>,
) -> Row {
    Row {
        name: name.into(),
        title: title.into(),
        measures,
        entrants,
        machine: Machine::Quiet,
        most_samples: usize::MAX,
    }
}

pub fn entrant(name: &'static str, sample: impl Fn() -> Vec<f64> + 'static) -> Entrant {
    Entrant { name, sample: Box::new(sample) }
}
