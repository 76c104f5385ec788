//! An output that several threads write at indices of their own.

use std::marker::PhantomData;
use std::ops::Range;

/// A slice whose elements are shared out among threads by a plan, not by ranges.
#[derive(Clone, Copy)]
pub(super) struct Scatter<'a, T> {
    start: *mut T,
    len: usize,
    slice: PhantomData<&'a mut [T]>,
}

// SAFETY: the only access is by `unsafe` code, whose authors promise that threads use distinct elements.
unsafe impl<T: Send> Sync for Scatter<'_, T> {}

impl<'a, T: Copy> Scatter<'a, T> {
    pub fn new(slice: &'a mut [T]) -> Self {
        Self { start: slice.as_mut_ptr(), len: slice.len(), slice: PhantomData }
    }

    /// The same memory, as items of several elements.
    #[inline(always)]
    pub fn cast<V: bytemuck::Pod>(self) -> Scatter<'a, V>
    where
        T: bytemuck::Pod,
    {
        assert!(self.len == 0 || self.start.cast::<V>().is_aligned());
        let len = self.len * size_of::<T>() / size_of::<V>();
        let start = if len == 0 { std::ptr::dangling_mut() } else { self.start.cast() };
        Scatter { start, len, slice: PhantomData }
    }

    /// For prefetching.
    pub fn as_ptr(&self) -> *const T {
        self.start
    }

    /// The address of the first element, for a caller that checks once that there are `count`.
    #[inline(always)]
    pub fn start_of(&self, count: usize) -> *mut T {
        assert!(count <= self.len);
        self.start
    }

    /// # Safety
    ///
    /// No other thread may write the same `index` while this value lives.
    #[inline(always)]
    pub unsafe fn write(&self, index: usize, value: T) {
        assert!(index < self.len);
        // SAFETY: the index is within the exclusively borrowed slice, and this thread's alone.
        unsafe { self.start.add(index).write(value) }
    }

    /// # Safety
    ///
    /// Nothing else may use an element of `range` while the result lives, and no other thread
    /// while this value does.
    pub unsafe fn slice(&self, range: Range<usize>) -> &'a mut [T] {
        assert!(range.start <= range.end && range.end <= self.len);
        // SAFETY: the range is within the exclusively borrowed slice, and the caller's alone.
        unsafe { std::slice::from_raw_parts_mut(self.start.add(range.start), range.len()) }
    }
}
