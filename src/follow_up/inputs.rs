//! What a dependant can wait for.

use std::fmt;
use std::sync::Arc;

use super::shared::SharedHandle;
use crate::context::role::PoolId;
use crate::state::dependants::Input;
use crate::task::handle::TaskHandle;

/// What [`PoolHandle::after`](crate::PoolHandle::after) takes. It cannot be implemented elsewhere.
///
/// | Inputs | The dependant gets |
/// |---|---|
/// | [`TaskHandle<T>`] | `T` |
/// | [`SharedHandle<T>`] | `Arc<T>` |
/// | A tuple of 2 to 8 inputs | A tuple of their values |
/// | A `Vec` of inputs, which may be empty | A `Vec` of their values, in the same order |
///
/// ```
/// let pool = shiftwork::ThreadPool::fixed(2);
/// let (unit, sizes) = (pool.submit(|| "kB")?, vec![pool.submit(|| 3)?, pool.submit(|| 4)?]);
/// let total = pool.after((unit, sizes)).submit(|(unit, sizes)| (sizes.iter().sum::<u32>(), unit));
/// assert_eq!(total.join()?, (7, "kB"));
/// # Ok::<(), shiftwork::TaskError>(())
/// ```
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not something that a task can wait for",
    note = "use a `TaskHandle`, a `SharedHandle`, or a tuple or `Vec` of them"
)]
pub trait Inputs: Send + Sized + 'static {
    /// What the dependant's closure is given.
    type Values;

    #[doc(hidden)]
    fn __list(&self, list: &mut List);

    /// Every input must have returned.
    #[doc(hidden)]
    fn __values(self) -> Self::Values;
}

/// The tasks among some inputs. Users cannot name it, which seals the trait.
pub struct List {
    pool: PoolId,
    inputs: Vec<Input>,
}

/// The tasks among `inputs` that have not returned, for a dependant in `pool`.
pub(super) fn list(inputs: &impl Inputs, pool: PoolId) -> Vec<Input> {
    let mut list = List { pool, inputs: Vec::new() };
    inputs.__list(&mut list);
    list.inputs
}

impl fmt::Debug for List {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("List").finish_non_exhaustive()
    }
}

const RETURNED: &str = "a dependant whose input failed does not run";

impl<T: 'static> Inputs for TaskHandle<T> {
    type Values = T;

    fn __list(&self, list: &mut List) {
        if self.header().has_returned() {
            return;
        }
        let abroad = (self.home().id() != list.pool).then(|| self.home().to_arc());
        list.inputs.push(Input { cell: self.any_cell(), abroad });
    }

    fn __values(self) -> T {
        self.join().expect(RETURNED)
    }
}

impl<T: Send + Sync + 'static> Inputs for SharedHandle<T> {
    type Values = Arc<T>;

    fn __list(&self, list: &mut List) {
        self.handle().__list(list);
    }

    fn __values(self) -> Arc<T> {
        self.join().expect(RETURNED)
    }
}

impl<I: Inputs> Inputs for Vec<I> {
    type Values = Vec<I::Values>;

    fn __list(&self, list: &mut List) {
        self.iter().for_each(|inputs| inputs.__list(list));
    }

    fn __values(self) -> Self::Values {
        self.into_iter().map(I::__values).collect()
    }
}

macro_rules! tuples {
    ($(($($part:ident $index:tt),*))*) => {$(
        impl<$($part: Inputs),*> Inputs for ($($part),*) {
            type Values = ($($part::Values),*);

            fn __list(&self, list: &mut List) {
                $(self.$index.__list(list);)*
            }

            fn __values(self) -> Self::Values {
                ($(self.$index.__values()),*)
            }
        }
    )*};
}

tuples! {
    (A 0, B 1)
    (A 0, B 1, C 2)
    (A 0, B 1, C 2, D 3)
    (A 0, B 1, C 2, D 3, E 4)
    (A 0, B 1, C 2, D 3, E 4, F 5)
    (A 0, B 1, C 2, D 3, E 4, F 5, G 6)
    (A 0, B 1, C 2, D 3, E 4, F 5, G 6, H 7)
}
