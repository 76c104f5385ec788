//! A slice that threads read and write at indices that they have shared out among themselves.

use std::marker::PhantomData;

use crate::scan::Value;

#[derive(Clone, Copy)]
pub(in crate::scan) struct Slots<'a, T> {
    first: *mut T,
    borrow: PhantomData<&'a [T]>,
}

// SAFETY: the values are plain data, and every access is `unsafe` and rules out races.
unsafe impl<T: Value> Sync for Slots<'_, T> {}

impl<'a, T: Value> Slots<'a, T> {
    pub fn new(values: &'a mut [T]) -> Self {
        Self { first: values.as_mut_ptr(), borrow: PhantomData }
    }

    pub fn read_only(values: &'a [T]) -> Self {
        Self { first: values.as_ptr().cast_mut(), borrow: PhantomData }
    }

    /// # Safety
    /// `index` must be in bounds, and no other thread may be writing there.
    #[inline(always)]
    pub unsafe fn read(self, index: usize) -> T {
        // SAFETY: the caller's promise.
        unsafe { self.first.add(index).read() }
    }

    /// Neighbouring values from `index` on, as one of another type.
    ///
    /// # Safety
    /// As [`Self::read`], for each of them.
    #[inline(always)]
    pub unsafe fn read_as<U: Value>(self, index: usize) -> U {
        // SAFETY: the caller's promise. Any bytes are a `U`.
        unsafe { self.first.add(index).cast::<U>().read_unaligned() }
    }

    /// # Safety
    /// As [`Self::write`], for each value that `values` covers.
    #[inline(always)]
    pub unsafe fn write_as<U: Value>(self, index: usize, values: U) {
        // SAFETY: the caller's promise. Any bytes are a `T`.
        unsafe { self.first.add(index).cast::<U>().write_unaligned(values) }
    }

    /// # Safety
    /// `self` must come from `new`, `index` be in bounds, and no other thread be using it.
    #[inline(always)]
    pub unsafe fn write(self, index: usize, value: T) {
        // SAFETY: the caller's promise.
        unsafe { self.first.add(index).write(value) }
    }
}
