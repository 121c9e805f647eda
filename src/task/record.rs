//! Tasks of any type, stored by value side by side, so that queueing one allocates nothing.
//!
//! Safe code can erase a closure's type only behind a `Box`, and memory that one thread allocates
//! and another frees costs several times as much as all the rest of a task.
//!
//! A *record* is a run of words:
//!
//! | Words | Hold | Present |
//! |---|---|---|
//! | head | The address of the work's [`Vtable`], with the bit `LABELLED` | always |
//! | tags | The label's [`Class`], and a bit for each field that follows | if `LABELLED` |
//! | fields | Those of the label's other fields that are set, in the order of [`FIELD_WORDS`] | by their bits |
//! | work | A `W`, or a `Box<W>` if that is large or over-aligned | always |
//!
//! Invariants:
//!
//! 1. A [`Record`] is exactly one whole record, as `write` made it. Only `write` makes one.
//! 2. A record has one owner, a [`Task`] or a [`Chunk`]. Moving it copies its words, and the old
//!    owner then no longer counts them.
//! 3. The work and each field are read out or dropped once. Before a task gives its work away, it
//!    puts [`SPENT`] in the record's head, whose work has no words.
//! 4. In a chunk, the words `start..end` are whole records and holes. A hole is a head with the bit
//!    `HOLE`, which gives its length. A mark at or after `start` is at the head of a record.
//! 5. Work and fields are `Send`. Neither type here is `Sync`.
//! 6. Work is `'static`, or [`Storable::borrowing`]'s caller sees to it that it is gone in time.

use std::any::TypeId;
use std::cell::Cell;
use std::marker::PhantomData;
use std::mem::{self, MaybeUninit};
use std::ops::Deref;
use std::panic::Location;
use std::ptr;
use std::sync::Arc;
use std::time::Duration;

use super::cell::{AnyCell, Header, Place};
use super::label::{AtShutdown, Class, Kind, Label, Name};
use super::route::FlowId;
use super::work::{Ran, Tracking, Work};
use crate::bridges::span::Span;
use crate::error::TaskError;
use crate::time::clock::Time;

#[derive(Clone, Copy)]
#[repr(C, align(8))]
struct Word(MaybeUninit<[u8; 8]>, PhantomData<Cell<()>>);

const BLANK: Word = Word(MaybeUninit::uninit(), PhantomData);

const fn words_of<T>() -> usize {
    size_of::<T>().div_ceil(size_of::<Word>())
}

/// Larger work is boxed: copying it in and out would cost more than the allocation.
const MOST_WORK_WORDS: usize = 80;

const fn is_inline<W>() -> bool {
    words_of::<W>() <= MOST_WORK_WORDS && align_of::<W>() <= align_of::<Word>()
}

const LABELLED: usize = 1;
const HOLE: usize = 2;

/// A [`Class`], with the fields' bits in what would be its padding.
#[derive(Clone, Copy)]
struct Tags {
    priority: i32,
    kind: Kind,
    at_shutdown: AtShutdown,
    may_be_shed: bool,
    fields: u8,
}

/// One of a label's optional fields: its bit, and its type.
struct Field<T>(u8, PhantomData<T>);

const SINCE: Field<Time> = Field(0, PhantomData);
const EXPIRY: Field<Time> = Field(1, PhantomData);
const LOCATION: Field<&'static Location<'static>> = Field(2, PhantomData);
const NAME: Field<Name> = Field(3, PhantomData);
const SPAN: Field<Option<Span>> = Field(4, PhantomData);
const FIELD_WORDS: [usize; 5] = [1, 1, 1, words_of::<Name>(), words_of::<Option<Span>>()];

/// For each set of fields, the words that they take with the head and the tags.
const LABEL_WORDS: [u8; 1 << FIELD_WORDS.len()] = {
    assert!(words_of::<Tags>() == 1 && is_inline::<Name>() && is_inline::<Option<Span>>());
    let (mut table, mut fields) = ([2; 1 << FIELD_WORDS.len()], 1usize);
    while fields < table.len() {
        let lowest = FIELD_WORDS[fields.trailing_zeros() as usize];
        table[fields] = table[fields & (fields - 1)] + lowest as u8;
        fields += 1;
    }
    table
};

#[inline(always)]
fn label_words(fields: u8) -> usize {
    LABEL_WORDS[usize::from(fields) % LABEL_WORDS.len()].into()
}

impl<T> Field<T> {
    #[inline(always)]
    fn bit_if(&self, is_set: bool) -> u8 {
        u8::from(is_set) << self.0
    }

    #[inline(always)]
    fn offset(&self, fields: u8) -> Option<usize> {
        (fields & self.bit_if(true) != 0).then(|| label_words(fields & (self.bit_if(true) - 1)))
    }

    /// # Safety
    ///
    /// `record` must have room for a label with these `fields`.
    #[inline(always)]
    unsafe fn write(&self, record: *mut Word, fields: u8, value: impl FnOnce() -> Option<T>) {
        if let Some((offset, value)) = self.offset(fields).and_then(|at| Some((at, value()?))) {
            // SAFETY: the caller promises the room, and no field is aligned beyond a word.
            unsafe { record.add(offset).cast::<T>().write(value) }
        }
    }
}

/// The fields that `label` has, or `None` if it says nothing and need not be stored.
#[inline(always)]
fn fields_of(label: &Label) -> Option<u8> {
    let fields = SINCE.bit_if(label.since.is_some())
        | EXPIRY.bit_if(label.expiry.is_some())
        | LOCATION.bit_if(label.location.is_some())
        | NAME.bit_if(label.name.is_some())
        | SPAN.bit_if(label.span.is_some());
    (fields != 0 || label.class != Class::default()).then_some(fields)
}

type CellRef = Arc<dyn AnyCell>;

struct CellVtable {
    header: unsafe fn(*const Word) -> *const Header,
    clone: unsafe fn(*const Word) -> Option<CellRef>,
}

/// Of a record whose work has gone.
static SPENT: Vtable = Vtable {
    words: 0,
    run: |_, _, _| (),
    cell: None,
    abandon: |_, _| (),
    drop: |_| (),
    type_id: None,
};

/// Each function takes the address of the work's words. `run`, `abandon` and `drop` read it out.
#[repr(align(4))]
struct Vtable {
    words: usize,
    run: unsafe fn(*const Word, &mut Ran<'static>, &Record),
    /// For work that has a cell.
    cell: Option<CellVtable>,
    abandon: unsafe fn(*const Word, TaskError),
    drop: unsafe fn(*const Word),
    /// Work that borrows has no type to tell, and is never given back.
    type_id: Option<fn() -> TypeId>,
}

/// # Safety
///
/// `work` must be the work of a record made from a `W`, and must not be used again.
#[inline(always)]
unsafe fn read<W>(work: *const Word) -> W {
    // SAFETY: `write` stored one or the other, by the same test.
    unsafe {
        if is_inline::<W>() { work.cast::<W>().read() } else { *work.cast::<Box<W>>().read() }
    }
}

/// # Safety
///
/// `work` must be the work of a record made from a `W`, which outlives `'r`.
#[inline(always)]
unsafe fn borrow<'r, W>(work: *const Word) -> &'r W {
    // SAFETY: as in `read`.
    unsafe { if is_inline::<W>() { &*work.cast::<W>() } else { &*work.cast::<Box<W>>() } }
}

impl Vtable {
    const fn of<'a, W: Work<'a>>(type_id: Option<fn() -> TypeId>) -> Self {
        // SAFETY: each entry's caller upholds the contract of `read` or `borrow`. The transmute
        // and the cast change only a lifetime, which invariant 6 allows.
        unsafe {
            type Short<'a> = Option<Arc<dyn AnyCell + 'a>>;
            Self {
                words: if is_inline::<W>() { words_of::<W>() } else { 1 },
                run: |work, ran, record| {
                    let ran = &mut *ptr::from_mut(ran).cast::<Ran<'a>>();
                    read::<W>(work).run(ran, || record.name().cloned());
                },
                cell: if W::HAS_CELL {
                    Some(CellVtable {
                        header: |work| {
                            borrow::<W>(work).header().map_or(ptr::null(), ptr::from_ref)
                        },
                        clone: |work| {
                            mem::transmute::<Short<'a>, Short<'static>>(borrow::<W>(work).cell())
                        },
                    })
                } else {
                    None
                },
                abandon: |work, error| read::<W>(work).abandon(error),
                drop: |work| drop(read::<W>(work)),
                type_id,
            }
        }
    }
}

/// Work that may be stored with its type erased.
pub(crate) struct Storable<W> {
    work: Stored<W>,
    vtable: &'static Vtable,
}

enum Stored<W> {
    Inline(W),
    Boxed(Box<W>),
}

impl<W: Work<'static>> Storable<W> {
    #[inline(always)]
    pub fn new(work: W) -> Self {
        Self::with(work, const { &Vtable::of::<W>(Some(TypeId::of::<W>)) })
    }
}

impl<W> Storable<W> {
    /// # Safety
    ///
    /// Before `'a` ends, the work must have been run or abandoned, and its cell must be spent.
    #[inline(always)]
    pub unsafe fn borrowing<'a>(work: W) -> Self
    where
        W: Work<'a>,
    {
        Self::with(work, const { &Vtable::of::<W>(None) })
    }

    /// The work's cell, if it has one.
    pub fn cell(&self) -> Option<CellRef> {
        let work = match &self.work {
            Stored::Inline(work) => ptr::from_ref(work).cast(),
            Stored::Boxed(work) => ptr::from_ref(work).cast(),
        };
        // SAFETY: this is what a record would hold, and `borrow` needs it aligned only as itself.
        unsafe { (self.vtable.cell.as_ref()?.clone)(work) }
    }

    #[inline(always)]
    fn with(work: W, vtable: &'static Vtable) -> Self {
        let work =
            if is_inline::<W>() { Stored::Inline(work) } else { Stored::Boxed(Box::new(work)) };
        Self { work, vtable }
    }
}

/// A record that is about to be written. Writing takes the span out of its label.
pub(crate) struct Draft<'a, W> {
    label: Option<(&'a mut Label, u8)>,
    work: Storable<W>,
}

impl<'a, W: Tracking> Draft<'a, W> {
    #[inline(always)]
    pub fn new(label: &'a mut Label, work: Storable<W>) -> Self {
        Self { label: fields_of(label).map(|fields| (label, fields)), work }
    }

    #[inline(always)]
    fn work_offset(&self) -> usize {
        self.label.as_ref().map_or(1, |(_, fields)| label_words(*fields))
    }

    #[inline(always)]
    pub fn words(&self) -> usize {
        self.work_offset() + if is_inline::<W>() { words_of::<W>() } else { 1 }
    }

    #[inline(always)]
    pub fn kind(&self) -> Kind {
        self.label.as_ref().map_or(Kind::default(), |(label, _)| label.class.kind)
    }

    #[inline(always)]
    pub fn header(&self) -> Option<&Header> {
        W::header(match &self.work.work {
            Stored::Inline(work) => work,
            Stored::Boxed(work) => work,
        })
    }

    /// # Safety
    ///
    /// `record` must have room for `self.words()`.
    #[inline(always)]
    unsafe fn write(self, record: *mut Word) {
        let bits = if self.label.is_some() { LABELLED } else { 0 };
        let head = ptr::from_ref(self.work.vtable).map_addr(|address| address | bits);
        // SAFETY: the offsets are those that `words` added up, and words are aligned for all of it.
        unsafe {
            record.cast::<*const Vtable>().write(head);
            let place = record.add(self.work_offset());
            match self.work.work {
                Stored::Inline(work) => place.cast::<W>().write(work),
                Stored::Boxed(work) => place.cast::<Box<W>>().write(work),
            }
            if let Some((label, fields)) = self.label {
                let Class { priority, kind, at_shutdown, may_be_shed } = label.class;
                let tags = Tags { priority, kind, at_shutdown, may_be_shed, fields };
                record.add(1).cast::<Tags>().write(tags);
                SINCE.write(record, fields, || label.since);
                EXPIRY.write(record, fields, || label.expiry);
                LOCATION.write(record, fields, || label.location);
                NAME.write(record, fields, || label.name.as_deref().map(Name::new));
                SPAN.write(record, fields, || Some(label.span.take()));
            }
        }
    }
}

/// An unstarted task, wherever it lies.
#[repr(transparent)]
pub(crate) struct Record([Word]);

/// What starts at a word of a chunk.
enum Item<'a> {
    Record(&'a Record),
    Hole(usize),
}

impl<'a> Item<'a> {
    /// # Safety
    ///
    /// `head` must start a record or a hole that nothing changes during `'a`.
    #[inline(always)]
    unsafe fn at(head: *const Word) -> Self {
        // SAFETY: both start with a pointer, and a record's head and tags give its length.
        unsafe {
            let bits = head.cast::<*const Vtable>().read().addr();
            if bits & HOLE != 0 {
                return Self::Hole(bits >> 2);
            }
            let words = work_offset(head) + vtable(head).words;
            Self::Record(&*(ptr::slice_from_raw_parts(head, words) as *const Record))
        }
    }
}

/// # Safety
///
/// `head` must start a record. So for the next two.
#[inline(always)]
unsafe fn vtable(head: *const Word) -> &'static Vtable {
    // SAFETY: invariant 1.
    unsafe { &*head.cast::<*const Vtable>().read().map_addr(|address| address & !LABELLED) }
}

#[inline(always)]
unsafe fn is_labelled(head: *const Word) -> bool {
    // SAFETY: invariant 1.
    unsafe { head.cast::<*const Vtable>().read().addr() & LABELLED != 0 }
}

#[inline(always)]
unsafe fn work_offset(head: *const Word) -> usize {
    // SAFETY: invariant 1.
    unsafe { if is_labelled(head) { label_words((*head.add(1).cast::<Tags>()).fields) } else { 1 } }
}

/// The label of a record that has one.
#[derive(Clone, Copy)]
pub(crate) struct StoredLabel<'a>(&'a Record);

impl<'a> StoredLabel<'a> {
    #[inline(always)]
    fn tags(self) -> &'a Tags {
        // SAFETY: only `Record::label` makes one of these, having seen `LABELLED`.
        unsafe { &*self.0.0.as_ptr().add(1).cast::<Tags>() }
    }

    #[inline(always)]
    fn field<T>(self, field: Field<T>) -> Option<&'a T> {
        let offset = field.offset(self.tags().fields)?;
        // SAFETY: `write` stored a `T` there, because its bit is set.
        Some(unsafe { &*self.0.0.as_ptr().add(offset).cast::<T>() })
    }

    #[inline(always)]
    pub fn class(self) -> Class {
        let Tags { priority, kind, at_shutdown, may_be_shed, .. } = *self.tags();
        Class { priority, kind, at_shutdown, may_be_shed }
    }

    #[inline(always)]
    pub fn since(self) -> Option<Time> {
        self.field(SINCE).copied()
    }

    #[inline(always)]
    pub fn expiry(self) -> Option<Time> {
        self.field(EXPIRY).copied()
    }

    #[inline(always)]
    pub fn location(self) -> Option<&'static Location<'static>> {
        self.field(LOCATION).copied()
    }

    #[inline(always)]
    pub fn name(self) -> Option<&'a Name> {
        self.field(NAME)
    }

    #[inline(always)]
    pub fn has_span(self) -> bool {
        self.field(SPAN).is_some()
    }
}

impl Record {
    #[inline(always)]
    pub fn words(&self) -> usize {
        self.0.len()
    }

    #[inline(always)]
    fn vtable(&self) -> &'static Vtable {
        // SAFETY: invariant 1.
        unsafe { vtable(self.0.as_ptr()) }
    }

    /// The address to give the vtable's functions.
    #[inline(always)]
    fn work(&self) -> *const Word {
        // SAFETY: invariant 1.
        unsafe { self.0.as_ptr().add(work_offset(self.0.as_ptr())) }
    }

    #[inline(always)]
    pub fn label(&self) -> Option<StoredLabel<'_>> {
        // SAFETY: invariant 1.
        unsafe { is_labelled(self.0.as_ptr()) }.then_some(StoredLabel(self))
    }

    #[inline(always)]
    pub fn class(&self) -> Class {
        self.label().map_or(Class::default(), StoredLabel::class)
    }

    #[inline(always)]
    pub fn since(&self) -> Option<Time> {
        self.label()?.since()
    }

    #[inline(always)]
    pub fn expiry(&self) -> Option<Time> {
        self.label()?.expiry()
    }

    #[inline(always)]
    pub fn name(&self) -> Option<&Name> {
        self.label()?.name()
    }

    #[inline(always)]
    pub fn header(&self) -> Option<&Header> {
        // SAFETY: the work is there, and keeps its cell alive for as long as it is.
        unsafe { (self.vtable().cell.as_ref()?.header)(self.work()).as_ref() }
    }

    #[inline(always)]
    pub fn cell(&self) -> Option<CellRef> {
        // SAFETY: the work is there.
        unsafe { (self.vtable().cell.as_ref()?.clone)(self.work()) }
    }

    /// As [`Header::move_to`], if there is a cell.
    #[inline(always)]
    pub fn move_to(&self, place: Place) {
        if let Some(header) = self.header() {
            header.move_to(place);
        }
    }

    /// As [`Header::file_under`], if there is a cell.
    #[inline(always)]
    pub fn file_under(&self, place: Place, index: u64) {
        if let Some(header) = self.header() {
            header.file_under(place, index);
        }
    }

    /// Whether one of its tokens is cancelled.
    #[inline(always)]
    pub fn is_revoked(&self) -> bool {
        self.header().and_then(Header::links).is_some_and(|links| links.tokens.is_cancelled())
    }

    /// As [`Header::set_flow`], if there is a cell.
    pub fn set_flow(&self, flow: FlowId) {
        if let Some(header) = self.header() {
            header.set_flow(flow);
        }
    }
}

/// So many words are copied whatever a record's size, which spares most records a call of `memcpy`.
const SHORT_COPY: usize = 4;

/// Owns one record. A worker reuses one for every task that it runs.
pub(crate) struct Task(Vec<Word>);

impl Deref for Task {
    type Target = Record;

    #[inline(always)]
    fn deref(&self) -> &Record {
        // SAFETY: a task's words are one record, and `Record` is transparent.
        unsafe { &*(ptr::from_ref(self.0.as_slice()) as *const Record) }
    }
}

/// A task that has neither work nor label, and so has nothing to drop.
impl Default for Task {
    fn default() -> Self {
        Self::blank(SHORT_COPY)
    }
}

impl Task {
    /// Every task has room for `SHORT_COPY` words.
    #[inline]
    fn blank(words: usize) -> Self {
        let mut task = Self(Vec::with_capacity(words.max(SHORT_COPY)));
        task.0.push(BLANK);
        task.set_head(&SPENT, 0);
        task
    }

    #[inline(always)]
    fn set_head(&mut self, vtable: &'static Vtable, bits: usize) {
        let head = ptr::from_ref(vtable).map_addr(|address| address | bits);
        // SAFETY: a task has at least one word.
        unsafe { self.0.as_mut_ptr().cast::<*const Vtable>().write(head) }
    }

    #[inline]
    pub fn new<W: Tracking>(label: &mut Label, work: Storable<W>) -> Self {
        let draft = Draft::new(label, work);
        let (words, mut task) = (draft.words(), Self::blank(draft.words()));
        // SAFETY: there is room for the record, and any bytes make a valid `Word`.
        unsafe {
            draft.write(task.0.as_mut_ptr());
            task.0.set_len(words);
        }
        task
    }

    /// Takes over a record. Whatever this task held is forgotten, so it should be blank.
    ///
    /// # Safety
    ///
    /// A record of `words` must start at `head`, with `SHORT_COPY` words readable there.
    /// The caller must forget it (invariant 2).
    #[inline(always)]
    unsafe fn adopt(&mut self, head: *const Word, words: usize) {
        // SAFETY: the caller promises the source. Either way the task has room, and is a record again.
        unsafe {
            if words <= SHORT_COPY {
                ptr::copy_nonoverlapping(head, self.0.as_mut_ptr(), SHORT_COPY);
            } else {
                self.0.reserve(words.saturating_sub(self.0.len()));
                ptr::copy_nonoverlapping(head, self.0.as_mut_ptr(), words);
            }
            self.0.set_len(words);
        }
    }

    #[inline]
    fn field_mut<T>(&mut self, field: Field<T>) -> Option<&mut T> {
        let offset = field.offset(self.label()?.tags().fields)?;
        // SAFETY: as in `StoredLabel::field`.
        Some(unsafe { &mut *self.0.as_mut_ptr().add(offset).cast::<T>() })
    }

    pub fn take_span(&mut self) -> Option<Span> {
        self.field_mut(SPAN)?.take()
    }

    /// Makes whichever times the label has count from `due`.
    #[inline]
    pub fn set_due(&mut self, mut due: impl FnMut() -> Time, start_within: Option<Duration>) {
        if let Some(since) = self.field_mut(SINCE) {
            *since = due();
        }
        if let Some((expiry, allowed)) = self.field_mut(EXPIRY).zip(start_within) {
            *expiry = due() + allowed;
        }
    }

    /// Gives up the work (invariant 3), and returns its vtable. The label stays.
    #[inline(always)]
    fn spend(&mut self) -> &'static Vtable {
        let vtable = self.vtable();
        self.set_head(&SPENT, if self.label().is_some() { LABELLED } else { 0 });
        vtable
    }

    /// As [`Work::run`]. Later calls do nothing.
    #[inline(always)]
    pub fn run(&mut self, ran: &mut Ran<'static>) {
        // SAFETY: `spend` gives the work away once.
        unsafe { (self.spend().run)(self.work(), ran, self) }
    }

    /// As [`Work::abandon`].
    pub fn abandon(mut self, error: TaskError) {
        // SAFETY: as in `run`.
        unsafe { (self.spend().abandon)(self.work(), error) }
    }

    /// Gives the work back. Panics unless it is a `W`.
    pub fn into_work<W: 'static>(mut self) -> W {
        assert_eq!(self.vtable().type_id.map(|id| id()), Some(TypeId::of::<W>()));
        self.spend();
        // SAFETY: as in `run`, and the assertion gives the type.
        unsafe { read(self.work()) }
    }

    /// Drops the label of a task whose work has gone, which leaves it blank.
    #[inline(always)]
    pub fn clear(&mut self) {
        let Some(label) = self.label() else { return };
        if label.has_span() || matches!(label.name(), Some(Name::Long(_))) {
            self.drop_label();
        }
        self.set_head(&SPENT, 0);
    }

    #[cold]
    fn drop_label(&mut self) {
        let _span = self.take_span();
        // SAFETY: the name is read out once, since the label goes before it is dropped.
        let _name = self.name().map(|name| unsafe { ptr::read(name) });
        self.set_head(&SPENT, 0);
    }
}

impl Drop for Task {
    fn drop(&mut self) {
        // SAFETY: as in `run`.
        unsafe { (self.spend().drop)(self.work()) };
        self.clear();
    }
}

const WORDS_IN_A_LINE: usize = 8;
/// What part of a chunk is fetched ahead: 1 kB of the largest. Its memory was last used by another
/// core, and an unlock waits for every store.
const WRITE_AHEAD: usize = 16;

#[inline(always)]
fn prefetch_for_writing(_place: *const Word) {
    // SAFETY: a prefetch reads and writes nothing, and no address makes it fault.
    #[cfg(all(target_arch = "x86_64", not(miri)))]
    unsafe {
        std::arch::asm!("prefetchw [{}]", in(reg) _place, options(nostack, preserves_flags, readonly));
    }
}

/// Records in the order of their arrival, in one buffer that never grows.
///
/// A record's offset names it while it is here. Those that have a cell are *marked*, in a bitmap,
/// so that an offset can be checked before it is trusted.
#[repr(C)]
pub(crate) struct Chunk {
    /// With `SHORT_COPY` to spare at the end.
    words: Box<[Word]>,
    start: usize,
    end: usize,
    /// The words that records take.
    used: usize,
    marks: Vec<u64>,
}

impl Chunk {
    pub fn with_capacity(words: usize) -> Self {
        Self {
            words: vec![BLANK; words + SHORT_COPY].into(),
            start: 0,
            end: 0,
            used: 0,
            marks: Vec::new(),
        }
    }

    #[inline(always)]
    pub fn capacity(&self) -> usize {
        self.words.len() - SHORT_COPY
    }

    pub fn used(&self) -> usize {
        self.used
    }

    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.used == 0
    }

    #[inline(always)]
    pub fn has_room(&self, words: usize) -> bool {
        self.end + words <= self.capacity()
    }

    /// The offset that the next record will have.
    #[inline(always)]
    pub fn next_offset(&self) -> usize {
        self.end
    }

    /// Panics unless there is room.
    #[inline(always)]
    pub fn push<W: Tracking>(&mut self, draft: Draft<'_, W>) {
        let place = self.extend(draft.words(), draft.header().is_some());
        // SAFETY: `extend` found the room, and this fills it before anything can unwind.
        unsafe { draft.write(place) }
    }

    /// As `push`.
    pub fn push_task(&mut self, mut task: Task) {
        assert!(!ptr::eq(task.vtable(), &SPENT), "its head would not give its length");
        let place = self.extend(task.words(), task.header().is_some());
        // SAFETY: as in `push`. The task then forgets the record (invariant 2).
        unsafe { ptr::copy_nonoverlapping(task.0.as_ptr(), place, task.words()) };
        task.set_head(&SPENT, 0);
    }

    /// Counts so many more words as a record, and returns where the caller must put it.
    #[inline(always)]
    fn extend(&mut self, words: usize, has_cell: bool) -> *mut Word {
        assert!(self.has_room(words));
        let offset = self.end;
        if has_cell {
            if self.marks.is_empty() {
                self.marks.resize(self.capacity().div_ceil(64), 0);
            }
            self.marks[offset / 64] |= 1 << (offset % 64);
        }
        (self.end, self.used) = (offset + words, self.used + words);
        let place = self.words.as_mut_ptr().wrapping_add(offset);
        let ahead = self.words.len() / WRITE_AHEAD + words;
        for line in 0..words.div_ceil(WORDS_IN_A_LINE) {
            prefetch_for_writing(place.wrapping_add(ahead + line * WORDS_IN_A_LINE));
        }
        place
    }

    /// Moves the first record into the blank `task`. Panics if there is none.
    #[inline(always)]
    pub fn pop_into(&mut self, task: &mut Task) {
        assert!(!self.is_empty());
        loop {
            let head = self.words.as_ptr().wrapping_add(self.start);
            // SAFETY: invariant 4, and there is a record at or after `start`.
            match unsafe { Item::at(head) } {
                Item::Hole(words) => self.start += words,
                Item::Record(record) => {
                    let words = record.words();
                    // SAFETY: a chunk has words to spare, and `start` moves past the record.
                    unsafe { task.adopt(head, words) };
                    self.start += words;
                    return self.release(words);
                }
            }
        }
    }

    #[inline(always)]
    fn release(&mut self, words: usize) {
        self.used -= words;
        if self.is_empty() {
            self.marks.iter_mut().take(self.end.div_ceil(64)).for_each(|marks| *marks = 0);
            (self.start, self.end) = (0, 0);
        }
    }

    /// Takes out the record at `offset`, if there is one there that has a cell.
    pub fn remove(&mut self, offset: usize) -> Option<Task> {
        let is_marked = self.marks.get(offset / 64)? & (1 << (offset % 64)) != 0;
        // SAFETY: invariant 4.
        (is_marked && offset >= self.start).then(|| unsafe { self.take(offset) })
    }

    /// Takes out records for as long as `choose` says `Some(true)`, passing over those for which it says `Some(false)`.
    pub fn extract(
        &mut self,
        mut choose: impl FnMut(&Record) -> Option<bool>,
        mut take: impl FnMut(Task),
    ) {
        let mut from = self.start;
        while let Some((offset, record)) = self.first_from(from) {
            from = offset + record.words();
            match choose(record) {
                // SAFETY: a record was just found there.
                Some(true) => take(unsafe { self.take(offset) }),
                Some(false) => {}
                None => return,
            }
        }
    }

    /// # Safety
    ///
    /// A record of this chunk must start at `offset`.
    unsafe fn take(&mut self, offset: usize) -> Task {
        let head = self.words.as_ptr().wrapping_add(offset);
        // SAFETY: the caller's promise.
        let words = unsafe { work_offset(head) + vtable(head).words };
        let mut task = Task::blank(words);
        // SAFETY: a chunk has words to spare, and the rest of this forgets the record.
        unsafe { task.adopt(head, words) };
        if let Some(marks) = self.marks.get_mut(offset / 64) {
            *marks &= !(1 << (offset % 64));
        }
        if offset == self.start {
            self.start += words;
        } else if offset + words == self.end {
            self.end = offset;
        } else {
            let hole = ptr::without_provenance::<Vtable>(words << 2 | HOLE);
            // SAFETY: a word has room for a pointer.
            unsafe { self.words.as_mut_ptr().add(offset).cast::<*const Vtable>().write(hole) };
        }
        self.release(words);
        task
    }

    /// `offset` is `start`, or the end of a record that has been in the chunk since it was last pushed to.
    #[inline]
    fn first_from(&self, mut offset: usize) -> Option<(usize, &Record)> {
        while offset < self.end {
            // SAFETY: invariant 4. Holes are never merged, so the end of a record starts an item.
            match unsafe { Item::at(self.words.as_ptr().add(offset)) } {
                Item::Record(record) => return Some((offset, record)),
                Item::Hole(words) => offset += words,
            }
        }
        None
    }

    /// The records, with their offsets.
    pub fn iter(&self) -> impl Iterator<Item = (usize, &Record)> {
        let next = |&(offset, record): &(usize, &Record)| self.first_from(offset + record.words());
        std::iter::successors(self.first_from(self.start), next)
    }
}

impl Drop for Chunk {
    fn drop(&mut self) {
        self.extract(|_| Some(true), drop);
    }
}

#[cfg(all(test, not(any(shiftwork_loom, shiftwork_shuttle))))]
#[path = "record_tests.rs"]
mod tests;
