//! Seeded random graphs over two small pools, against a serial evaluation.

use fastrand::Rng;

use super::*;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Fate {
    Returns,
    Panics,
    /// By its token, before anything runs.
    IsCancelled,
    /// By its handle or its token, while the graph runs.
    MayBeCancelled,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Ending {
    JoinedByWorkers,
    Shutdown,
    WindDown,
    StopAndDropJobs,
    StopAndRunJobs,
}

struct Node {
    inputs: Vec<usize>,
    pool: usize,
    fate: Fate,
}

type Outcome = Result<u64, ErrorKind>;

fn random_graph(rng: &mut Rng, fates: &[Fate]) -> Vec<Node> {
    let node = |number: usize| Node {
        inputs: (0..rng.usize(..4).min(number)).map(|_| rng.usize(..number)).collect(),
        pool: rng.usize(..2),
        fate: fates.get(rng.usize(..25)).copied().unwrap_or(Fate::Returns),
    };
    (0..40).map(node).collect()
}

/// Depends on the order of the inputs.
fn mix(number: usize, inputs: impl IntoIterator<Item = u64>) -> u64 {
    inputs.into_iter().fold(number as u64, |hash, input| hash.wrapping_mul(31).wrapping_add(input))
}

/// How a node ends if nothing disturbs it, given how those before it did.
fn evaluate(number: usize, node: &Node, earlier: &[Outcome]) -> Outcome {
    let inputs: Result<Vec<_>, _> = node.inputs.iter().map(|&input| earlier[input]).collect();
    match (node.fate, inputs) {
        (Fate::IsCancelled, _) => Err(Cancelled),
        (_, Err(_)) => Err(InputFailed),
        (Fate::Panics, _) => Err(Panicked),
        (_, Ok(values)) => Ok(mix(number, values)),
    }
}

/// The text of the error that began a failure. A panic's names its node.
fn root_cause(handle: &SharedHandle<u64>) -> Option<String> {
    let error = handle.join().err()?;
    Some(if error.kind() == InputFailed { origin(&error).to_string() } else { error.to_string() })
}

fn check(seed: u64, ending: Ending, fates: &[Fate]) {
    let (mut rng, gate, runs) = (Rng::with_seed(seed), Gate::new(), Log::new());
    let graph = random_graph(&mut rng, fates);
    let [(first, first_panics), (second, second_panics)] = [(); 2].map(|()| {
        let capacity = [0, 1, 3, usize::MAX][rng.usize(..4)];
        reporting(bounded(rng.usize(1..3), capacity).overflow(POLICIES[rng.usize(..5)]))
    });
    let pools = [first, second];
    let lanes = pools.each_ref().map(|pool| {
        pool.lane("keyed").max_active_per_key(1).queue_capacity_per_key(1).build_keyed().unwrap()
    });
    // Every worker is held, so that all is accepted before anything runs. The first of each pool may then join.
    let targets = Log::<SharedHandle<u64>>::new();
    for pool in &pools {
        let (wait, targets) = (gate.task(), targets.clone());
        let join = move || (wait(), targets.events().iter().for_each(|it| drop(it.join()))).1;
        let before = gate.arrived();
        pool.execute(join).unwrap();
        gate.await_arrivals(before + 1);
        (1..pool.config().max_threads).for_each(|_| drop(gate.hold(pool)));
    }
    let (mut handles, mut tokens) = (Vec::<SharedHandle<u64>>::new(), Vec::new());
    for (number, &Node { ref inputs, pool, fate }) in graph.iter().enumerate() {
        let task = if rng.bool() { pools[pool].task() } else { lanes[pool].key(rng.u8(..3)) };
        let (token, ran) = (CancelToken::new(), runs.task(number));
        let inputs = Vec::from_iter(inputs.iter().map(|&input| handles[input].clone()));
        let task = task.priority(rng.i32(0..2)).cancel_with(&token).after(inputs);
        let handle = task.submit(move |values| {
            ran();
            if fate == Fate::Panics {
                std::panic::resume_unwind(Box::new(number.to_string()));
            }
            mix(number, values.iter().map(|value| **value))
        });
        handles.push(handle.shared());
        tokens.push(token);
    }
    let with = |fate| Vec::from_iter((0..graph.len()).filter(|&it| graph[it].fate == fate));
    with(Fate::IsCancelled).into_iter().rev().for_each(|number| tokens[number].cancel());
    if ending == Ending::JoinedByWorkers {
        handles.iter().rev().for_each(|handle| targets.push(handle.clone()));
    }

    gate.open();
    if let Some(handle) = handles.get(rng.usize(..2 * handles.len())) {
        handle.wait_timeout(HOUR);
    }
    for number in with(Fate::MayBeCancelled) {
        if rng.bool() { tokens[number].cancel() } else { _ = handles[number].cancel() }
    }
    for pool in &pools {
        match ending {
            Ending::JoinedByWorkers => {}
            Ending::Shutdown => pool.shutdown(),
            Ending::WindDown => pool.wind_down(),
            Ending::StopAndDropJobs => drop(pool.shutdown_now()),
            Ending::StopAndRunJobs => pool.shutdown_now().into_iter().for_each(Job::run),
        }
    }
    for pool in pools {
        let handle = pool.handle();
        pool.close();
        assert_balanced(handle.stats());
    }

    let is_stopped = matches!(ending, Ending::StopAndDropJobs | Ending::StopAndRunJobs);
    let (mut outcomes, runs) = (Vec::new(), runs.events());
    for (number, (node, handle)) in graph.iter().zip(&handles).enumerate() {
        let case = format!("seed {seed}, {ending:?}, node {number}");
        assert!(handle.is_finished(), "{case}");
        let outcome = handle.join().map(|value| *value).map_err(|error| error.kind());
        let is_disturbed = is_stopped && outcome == Err(ShutDown)
            || node.fate == Fate::MayBeCancelled && outcome == Err(Cancelled);
        if !is_disturbed {
            assert_eq!(outcome, evaluate(number, node, &outcomes), "{case}");
        }
        let starts = usize::from(matches!(outcome, Ok(_) | Err(Panicked)));
        assert_eq!(runs.iter().filter(|&&ran| ran == number).count(), starts, "{case}");
        if outcome == Err(InputFailed) {
            let is_cause = |&input: &usize| root_cause(&handles[input]) == root_cause(handle);
            assert!(node.inputs.iter().any(is_cause), "{case}");
        }
        outcomes.push(outcome);
    }
    drop((handles, targets));
    assert_eq!(first_panics.len() + second_panics.len(), 0, "seed {seed}, {ending:?}");
}

fn check_many(ending: Ending) {
    let fates = [Fate::Panics, Fate::IsCancelled, Fate::MayBeCancelled, Fate::MayBeCancelled];
    (0..sized(25, 1_000)).for_each(|seed| check(seed, ending, &fates[..seed as usize % 5]));
}

watched!(
    fn graphs_that_workers_join() {
        check_many(Ending::JoinedByWorkers);
    }

    fn graphs_under_shutdown() {
        check_many(Ending::Shutdown);
    }

    fn graphs_under_wind_down() {
        check_many(Ending::WindDown);
    }

    fn graphs_under_shutdown_now() {
        check_many(Ending::StopAndDropJobs);
        check_many(Ending::StopAndRunJobs);
    }
);
