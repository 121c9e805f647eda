//! A closure stored by value when it is small, so that queueing it allocates nothing.
//!
//! Safe code can erase a `FnOnce` only behind a `Box`, and that allocation, freed on another
//! thread, costs more than all the rest of `execute`.
//!
//! Invariants:
//!
//! 1. `data` holds an initialised `F` if `fits::<F>()`, else a `Box<F>`, for the `F` of `vtable`,
//!    unless that is `SPENT`.
//! 2. That value is read out exactly once: by `call`, `into_inner` or `drop`.
//! 3. `F` is `Send + 'static`, and is never reached through a shared reference.

use std::any::TypeId;
use std::mem::{self, MaybeUninit};

type Data = MaybeUninit<[usize; 3]>;

pub(crate) struct InlineFn {
    vtable: &'static Vtable,
    data: Data,
}

struct Vtable {
    call: unsafe fn(&Data),
    drop: unsafe fn(&Data),
    type_id: fn() -> TypeId,
}

const fn fits<F>() -> bool {
    size_of::<F>() <= size_of::<Data>() && align_of::<F>() <= align_of::<Data>()
}

/// # Safety
///
/// `data` must satisfy invariant 1 for this `F`, and must not be read again.
unsafe fn read<F>(data: &Data) -> F {
    // SAFETY: the caller promises that `data` holds the type read here, and gives it up.
    unsafe {
        if fits::<F>() {
            data.as_ptr().cast::<F>().read()
        } else {
            *data.as_ptr().cast::<Box<F>>().read()
        }
    }
}

/// A closure that has been boxed if it needs to be, so that erasing it allocates nothing.
pub(crate) struct Fitted<F>(Fit<F>);

enum Fit<F> {
    Small(F),
    Boxed(Box<F>),
}

impl<F: FnOnce() + Send + 'static> Fitted<F> {
    #[inline(always)]
    pub fn new(closure: F) -> Self {
        Self(if fits::<F>() { Fit::Small(closure) } else { Fit::Boxed(Box::new(closure)) })
    }

    #[inline(always)]
    pub fn erase(self) -> InlineFn {
        let mut data = Data::uninit();
        // SAFETY: `new` checked the size and alignment of a small `F`, and a `Box<F>` is one pointer.
        unsafe {
            match self.0 {
                Fit::Small(closure) => data.as_mut_ptr().cast::<F>().write(closure),
                Fit::Boxed(closure) => data.as_mut_ptr().cast::<Box<F>>().write(closure),
            }
        }
        let vtable = const {
            &Vtable {
                // SAFETY: the caller of this entry upholds the contract of `read`.
                call: |data| unsafe { read::<F>(data)() },
                // SAFETY: as for `call`.
                drop: |data| unsafe { drop(read::<F>(data)) },
                type_id: TypeId::of::<F>,
            }
        };
        InlineFn { vtable, data }
    }
}

/// The vtable of a closure that has been read out.
const SPENT: &Vtable = &Vtable { call: |_| (), drop: |_| (), type_id: TypeId::of::<Vtable> };

impl InlineFn {
    /// Calls the closure where it lies, which saves a copy. Later calls do nothing.
    #[inline(always)]
    pub fn call(&mut self) {
        let vtable = mem::replace(&mut self.vtable, SPENT);
        // SAFETY: invariant 1; `SPENT` keeps invariant 2, even if the closure panics.
        unsafe { (vtable.call)(&self.data) }
    }

    /// Gives the closure back. Panics unless it is an `F`.
    pub fn into_inner<F: 'static>(mut self) -> F {
        assert_eq!((self.vtable.type_id)(), TypeId::of::<F>());
        self.vtable = SPENT;
        // SAFETY: the assertion gives invariant 1 for this `F`; `SPENT` keeps invariant 2.
        unsafe { read(&self.data) }
    }
}

impl Drop for InlineFn {
    fn drop(&mut self) {
        // SAFETY: invariant 1; the other two readers leave `SPENT` behind.
        unsafe { (self.vtable.drop)(&self.data) }
    }
}
