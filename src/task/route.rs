//! The lane and key that a submission names.

use std::any::Any;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use crate::base::contain::{Contained, contain};
use crate::base::flow::LaneId;

#[derive(Clone, Debug)]
pub(crate) struct Route {
    pub lane: Arc<LaneLink>,
    pub key: Option<Key>,
}

/// Keeps a lane in its pool's table, for as long as anything could still submit to it.
pub(crate) struct LaneLink {
    pub id: LaneId,
    /// Takes the pool's lock, so the pool itself holds no link.
    release: Box<dyn Fn(LaneId) + Send + Sync>,
}

impl LaneLink {
    pub fn new(id: LaneId, release: impl Fn(LaneId) + Send + Sync + 'static) -> Arc<Self> {
        Arc::new(Self { id, release: Box::new(release) })
    }
}

impl Drop for LaneLink {
    fn drop(&mut self) {
        (self.release)(self.id);
    }
}

// A link cannot be changed, and a key's panics are contained. So builders and permits stay unwind safe.
impl std::panic::UnwindSafe for Route {}
impl std::panic::RefUnwindSafe for Route {}

impl fmt::Debug for LaneLink {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Lane").field(&self.id).finish()
    }
}

/// A key of any type. It is hashed beforehand, and neither comparing nor dropping it can unwind.
#[derive(Clone)]
pub(crate) struct Key {
    hash: u64,
    value: Value,
}

/// All keys of one lane are of one type.
#[derive(Clone)]
enum Value {
    /// Most keys are numbers, which so need no allocation.
    Number(u64),
    Other(Arc<dyn AnyKey>),
}

/// The compiler works this out for each type of key.
#[inline(always)]
fn as_number(key: &dyn Any) -> Option<u64> {
    macro_rules! first_of {
        ($($type:ty),*) => { None$(.or(key.downcast_ref::<$type>().map(|&it| it as u64)))* };
    }
    first_of!(u8, u16, u32, u64, usize, i8, i16, i32, i64, isize)
}

trait AnyKey: Send + Sync {
    fn as_any(&self) -> &dyn Any;

    fn equals(&self, other: &dyn Any) -> bool;
}

impl<K: Eq + Send + Sync + 'static> AnyKey for Contained<K> {
    fn as_any(&self) -> &dyn Any {
        self.get()
    }

    fn equals(&self, other: &dyn Any) -> bool {
        let mut is_equal = false;
        contain(|| is_equal = other.downcast_ref() == Some(self.get()));
        is_equal
    }
}

impl Key {
    #[inline]
    pub fn new<K: Eq + Send + Sync + 'static>(hash: u64, value: K) -> Self {
        let value = match as_number(&value) {
            Some(number) => Value::Number(number),
            None => Value::Other(Arc::new(Contained::new(value))),
        };
        Self { hash, value }
    }
}

impl PartialEq for Key {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        match (&self.value, &other.value) {
            (Value::Number(this), Value::Number(that)) => this == that,
            // A key can always be found again to be removed, whatever its `Eq` says.
            (Value::Other(this), Value::Other(that)) => {
                Arc::ptr_eq(this, that) || self.hash == other.hash && this.equals(that.as_any())
            }
            _ => false,
        }
    }
}

impl Eq for Key {}

impl Hash for Key {
    #[inline]
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        hasher.write_u64(self.hash);
    }
}

impl fmt::Debug for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Key").finish_non_exhaustive()
    }
}

/// Hashes a [`Key`] to the hash that it has.
#[derive(Default)]
pub(crate) struct KnownHash(u64);

impl Hasher for KnownHash {
    #[inline]
    fn finish(&self) -> u64 {
        self.0
    }

    fn write(&mut self, _: &[u8]) {
        unreachable!("a key writes one word");
    }

    #[inline]
    fn write_u64(&mut self, hash: u64) {
        self.0 = hash;
    }
}
