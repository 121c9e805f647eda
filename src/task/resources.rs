//! The things that a lane owns, and the closure that borrows one.

use std::sync::Arc;

use super::work::Call;
use crate::context::contain::dispose;
use crate::sync::Mutex;

/// A lane's resources, as its pool knows them.
pub(crate) trait AnyShelf: Send + Sync {
    /// Drops them. None is in use, and none will be asked for.
    fn clear(&self);
}

/// The resources that are not in use, with the one used last on top.
///
/// A lane has no more slots than resources and lends none to a task that needs one, so a task that has started finds one here.
pub(crate) struct Shelf<R>(Mutex<Vec<R>>);

impl<R> Shelf<R> {
    pub fn new(mut resources: Vec<R>) -> Arc<Self> {
        resources.reverse();
        Arc::new(Self(Mutex::new(resources)))
    }
}

impl<R: Send> AnyShelf for Shelf<R> {
    fn clear(&self) {
        let resources = std::mem::take(&mut *self.0.lock());
        resources.into_iter().for_each(dispose);
    }
}

/// Puts its resource back, even after a panic.
struct Loan<'a, R>(&'a Shelf<R>, Option<R>);

impl<R> Drop for Loan<'_, R> {
    fn drop(&mut self) {
        self.0.0.lock().extend(self.1.take());
    }
}

/// A closure that needs a resource.
pub(crate) struct WithResource<R, F> {
    pub shelf: Arc<Shelf<R>>,
    pub closure: F,
}

impl<R: Send, F: FnOnce(&mut R) -> T + Send, T> Call<T> for WithResource<R, F> {
    #[inline]
    fn call(self) -> T {
        let resource = self.shelf.0.lock().pop();
        let mut loan = Loan(&self.shelf, resource);
        (self.closure)(loan.1.as_mut().expect("there is a resource for each slot"))
    }
}
