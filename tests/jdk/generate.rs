//! Writes scenarios, one to a line: `core max capacity policy order;step;step...`.
//!
//! A step picks its task by rank, modulo the number of candidates, so the generator needs no
//! model of a pool, which could share a mistake with the library.

use fastrand::Rng;

pub fn scenario(random: &mut Rng) -> String {
    let capacity = random.choice(["0", "0", "1", "2", "3", "5", "unbounded"]).unwrap();
    let policy = random.choice(["Reject", "CallerRuns", "Discard", "DiscardOldest"]).unwrap();
    let order = random.choice(["Newest", "Oldest"]).unwrap();
    let mut line = format!("{} {capacity} {policy} {order}", limits(random, capacity));
    let steps = random.usize(15..40);
    // Pressure varies, so that some pools saturate and others have idle workers.
    let submitting = random.u32(35..75);
    // Late, because little happens afterwards.
    let stop_from = random.usize(steps / 2..steps + 5);
    for index in 0..steps {
        line.push(';');
        if index >= stop_from && random.u32(..4) == 0 {
            line += random.choice(["shutdown", "shutdown", "stop"]).unwrap();
        } else if index < stop_from && random.u32(..100) < submitting {
            line += random.choice(["submit", "submit", "execute"]).unwrap();
        } else {
            line += &other_step(random, capacity);
        }
    }
    line
}

fn other_step(random: &mut Rng, capacity: &str) -> String {
    let rank = random.u32(..10);
    match random.u32(..24) {
        0..11 => format!("release {rank}"),
        11..14 => format!("cancel {rank}"),
        14 => format!("interrupt {rank}"),
        15..19 => format!("resize {}", limits(random, capacity)),
        19 => format!("resize {} {}", rank % 3 + 1 + rank % 2, rank % 3),
        20 => "prestart".into(),
        21 => "fill".into(),
        _ => "submit".into(),
    }
}

fn limits(random: &mut Rng, capacity: &str) -> String {
    let core = random.usize(..4);
    // Intended difference: shiftwork refuses a max that an unbounded queue makes unreachable.
    let extra = if capacity == "unbounded" { 0 } else { random.usize(..3) };
    format!("{core} {}", (core + extra).max(1))
}
