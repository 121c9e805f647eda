//! Asks the system where this thread's stack is.
//!
//! The attributes are read only after the call that fills them has succeeded, and are destroyed once.

#![allow(unsafe_code)]

use std::ops::Range;

/// The addresses of this thread's own stack.
#[cfg(target_os = "linux")]
pub(super) fn of_this_thread() -> Option<Range<usize>> {
    let (mut attributes, mut bottom, mut size) =
        (std::mem::MaybeUninit::uninit(), std::ptr::null_mut(), 0);
    // SAFETY: see the top of the file. The pointers are to locals that outlive the calls.
    unsafe {
        if libc::pthread_getattr_np(libc::pthread_self(), attributes.as_mut_ptr()) != 0 {
            return None;
        }
        let error = libc::pthread_attr_getstack(attributes.as_ptr(), &mut bottom, &mut size);
        libc::pthread_attr_destroy(attributes.as_mut_ptr());
        (error == 0).then(|| bottom.addr()..bottom.addr() + size)
    }
}

#[cfg(not(target_os = "linux"))]
pub(super) fn of_this_thread() -> Option<Range<usize>> {
    None
}
