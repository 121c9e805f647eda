//! Every shape of record, through every way in and out.

use super::*;
use crate::error::ErrorKind;
use crate::task::cell::{Interest, Promise, Yields};
use crate::task::label::Kind;
use crate::task::work::{Plain, Tracked};

#[repr(align(64))]
struct Aligned(Arc<()>);

/// The label that has the fields whose bits are in `shape`.
fn label(shape: u32) -> Label {
    let has = |bit: u32| shape & (1 << bit) != 0;
    Label {
        class: Class { priority: -i32::from(has(0)), kind: Kind::Single, ..Class::default() },
        since: has(1).then_some(Time::ZERO),
        expiry: has(2).then_some(Time::LONG_AGO),
        location: has(3).then(Location::caller),
        name: has(4).then(|| "n".repeat(if has(5) { 99 } else { 3 })),
        ..Label::default()
    }
}

fn plain(label: &mut Label, closure: impl FnOnce() + Send + 'static) -> Task {
    Task::new(label, Storable::new(Plain(closure)))
}

/// Tasks of no size, odd sizes, too large, and over-aligned. All but the first hold `token`.
fn tasks(shape: u32, token: &Arc<()>) -> [Task; 5] {
    fn holding<const N: usize>(token: &Arc<()>) -> impl FnOnce() + Send + use<N> {
        let capture = (token.clone(), [7u8; N]);
        move || assert_eq!({ capture }.1, [7; N])
    }
    let aligned = Aligned(token.clone());
    let check_alignment = move || {
        let aligned = std::hint::black_box(&aligned);
        assert_eq!(ptr::from_ref(&aligned.0).addr() % 64, 0);
    };
    [
        plain(&mut label(shape), || ()),
        plain(&mut label(shape), holding::<1>(token)),
        plain(&mut label(shape), holding::<256>(token)),
        plain(&mut label(shape), holding::<4096>(token)),
        plain(&mut label(shape), check_alignment),
    ]
}

fn run(task: &mut Task) {
    let mut ran = Ran::default();
    task.run(&mut ran);
    assert!(ran.payload.is_none());
}

#[test]
fn labels_survive_and_captures_drop_once_on_every_way_out() {
    let ways: [fn(Task); 3] =
        [|mut task| run(&mut task), drop, |task| task.abandon(ErrorKind::Shed.into())];
    let token = Arc::new(());
    for (shape, way) in (0..64).flat_map(|shape| ways.map(|way| (shape, way))) {
        let (mut chunk, expected) = (Chunk::with_capacity(256), label(shape));
        tasks(shape, &token).into_iter().for_each(|task| chunk.push_task(task));
        assert_eq!(Arc::strong_count(&token), 5);
        for _ in 0..4 {
            let mut task = Task::default();
            chunk.pop_into(&mut task);
            let found = (
                task.class(),
                task.since(),
                task.expiry(),
                task.label().and_then(StoredLabel::location).is_some(),
            );
            let Label { class, since, expiry, location, name, .. } = &expected;
            assert_eq!(found, (*class, *since, *expiry, location.is_some()));
            assert_eq!(task.name().map(Name::as_str), name.as_deref());
            way(task);
        }
        drop(chunk);
        assert_eq!(Arc::strong_count(&token), 1);
    }
    tasks(0, &token).iter_mut().for_each(run);
}

#[test]
fn a_long_name_is_dropped_once() {
    let mut task = plain(&mut label(0b11_0000), || ());
    let Some(Name::Long(text)) = task.name().cloned() else { panic!("the name is short") };
    assert_eq!(Arc::strong_count(&text), 2);
    run(&mut task);
    drop(task);
    assert_eq!(Arc::strong_count(&text), 1);
}

#[test]
fn a_plain_task_takes_one_word_more_than_its_closure() {
    assert_eq!(tasks(0, &Arc::new(())).map(|task| task.words())[2..], [34, 2, 2]);
}

#[test]
fn only_the_offset_of_a_record_with_a_cell_removes_anything() {
    let mut chunk = Chunk::with_capacity(64);
    let cells = [0, 1, 2, 3].map(|number: u64| {
        chunk.push(Draft::new(&mut Label::default(), Storable::new(Plain(|| ()))));
        let promise = Promise::new(0, Interest::Wanted, None);
        let cell = promise.cell().clone();
        let work = Tracked { closure: move || number, promise };
        let offset = chunk.next_offset();
        chunk.push(Draft::new(&mut label(2), Storable::new(work)));
        (offset, cell)
    });
    (0..2).for_each(|_| chunk.pop_into(&mut Task::default()));
    for offset in [cells[2].0].into_iter().chain((0..200).rev()) {
        if let Some(mut task) = chunk.remove(offset) {
            run(&mut task);
        }
    }
    let results = cells.map(|(_, cell)| cell.take().map(Result::unwrap));
    assert_eq!((results, chunk.iter().count()), ([None, Some(1), Some(2), Some(3)], 3));
}

#[test]
#[should_panic(expected = "assertion")]
fn work_comes_back_only_as_its_own_type() {
    plain(&mut label(0), || ()).into_work::<u64>();
}
