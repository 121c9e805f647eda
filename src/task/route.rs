//! The lane and key that a submission names, and the flow that they come to.

use std::any::Any;
use std::fmt;
use std::sync::Arc;

use crate::context::contain::{Contained, contain};

/// A lane's place in its pool's table.
pub(crate) type LaneId = u32;

/// Names a *flow*: one key of a lane, or the whole of a lane that has no keys.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct FlowId {
    pub lane: LaneId,
    pub key: u32,
}

impl FlowId {
    /// Where tasks go that name no lane.
    pub const OWN: Self = Self { lane: 0, key: 0 };

    #[inline]
    pub fn to_bits(self) -> u64 {
        u64::from(self.lane) << 32 | u64::from(self.key)
    }

    #[inline]
    pub fn from_bits(bits: u64) -> Self {
        Self { lane: (bits >> 32) as u32, key: bits as u32 }
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Route {
    pub lane: LaneId,
    /// Tells the lane from a later one with its id.
    pub number: u32,
    /// Without one the lane may go, and then the route leads to the pool's own.
    pub link: Option<Arc<LaneLink>>,
    pub key: Option<Key>,
}

/// Keeps a lane in its pool's table, for as long as anything could still submit to it.
pub(crate) struct LaneLink {
    id: LaneId,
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
    pub hash: u64,
    value: Value,
}

/// All keys of one lane are of one type.
#[derive(Clone)]
enum Value {
    /// Most keys are numbers, which so need no allocation.
    Number(u64),
    Other(Arc<dyn AnyKey>),
}

/// The compiler works these out for each type of key.
macro_rules! numbers {
    ($($type:ty),*) => {
        #[inline(always)]
        fn as_number(key: &dyn Any) -> Option<u64> {
            None$(.or(key.downcast_ref::<$type>().map(|&it| it as u64)))*
        }

        fn from_number<K: 'static>(number: u64) -> Option<K> {
            let mut key = None;
            $(if let Some(key) = (&mut key as &mut dyn Any).downcast_mut() {
                *key = Some(number as $type);
            })*
            key
        }
    };
}

numbers!(u8, u16, u32, u64, usize, i8, i16, i32, i64, isize);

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

    /// Shows the key as it was given. `K` must be its lane's type of key.
    pub fn show<K: 'static, R>(&self, look: impl FnOnce(&K) -> R) -> R {
        const TYPED: &str = "a lane has one type of key";
        match &self.value {
            Value::Number(number) => look(&from_number(*number).expect(TYPED)),
            Value::Other(key) => look(key.as_any().downcast_ref().expect(TYPED)),
        }
    }

    /// Whether dropping it may run user code.
    #[inline]
    pub fn has_destructor(&self) -> bool {
        matches!(self.value, Value::Other(_))
    }
}

impl PartialEq for Key {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        match (&self.value, &other.value) {
            (Value::Number(this), Value::Number(that)) => this == that,
            // A submission finds its own key again, whatever its `Eq` says.
            (Value::Other(this), Value::Other(that)) => {
                Arc::ptr_eq(this, that) || self.hash == other.hash && this.equals(that.as_any())
            }
            _ => false,
        }
    }
}

impl fmt::Debug for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Key").finish_non_exhaustive()
    }
}
