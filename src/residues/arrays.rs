//! Arrays in host or device memory.

use bytemuck::Pod;

use crate::cuda::{Buffer, View, ViewMut};

/// A flat array to read. Slices, vectors, views and buffers convert to it.
#[derive(Clone, Copy, Debug)]
pub enum Input<'a, T: Pod> {
    /// In host memory, for a call on a [`Device`](crate::cuda::Device).
    Host(&'a [T]),
    /// In a card's memory, for a call on a stream.
    Cuda(View<'a, T>),
}

/// A flat array to fill. What it held does not matter.
#[derive(Debug)]
pub enum Output<'a, T: Pod> {
    /// In host memory, for a call on a [`Device`](crate::cuda::Device).
    Host(&'a mut [T]),
    /// In a card's memory, for a call on a stream.
    Cuda(ViewMut<'a, T>),
}

impl<T: Pod> Input<'_, T> {
    pub(super) fn len(&self) -> usize {
        match self {
            Self::Host(values) => values.len(),
            Self::Cuda(view) => view.len(),
        }
    }
}

impl<T: Pod> Output<'_, T> {
    pub(super) fn as_input(&self) -> Input<'_, T> {
        match self {
            Self::Host(values) => Input::Host(values),
            Self::Cuda(view) => Input::Cuda(view.view()),
        }
    }
}

macro_rules! conversions {
    ($($array:ident$(<$length:ident>)? from $source:ty: |$value:ident| $body:expr;)*) => {$(
        impl<'a, T: Pod $(, const $length: usize)?> From<$source> for $array<'a, T> {
            fn from($value: $source) -> Self {
                $body
            }
        }
    )*};
}

conversions! {
    Input from &'a [T]: |values| Self::Host(values);
    Input<N> from &'a [T; N]: |values| Self::Host(values);
    Input from &'a Vec<T>: |values| Self::Host(values);
    Input from View<'a, T>: |view| Self::Cuda(view);
    Input from &'a Buffer<T>: |buffer| Self::Cuda(buffer.view());
    Output from &'a mut [T]: |values| Self::Host(values);
    Output<N> from &'a mut [T; N]: |values| Self::Host(values);
    Output from &'a mut Vec<T>: |values| Self::Host(values);
    Output from ViewMut<'a, T>: |view| Self::Cuda(view);
    Output from &'a mut Buffer<T>: |buffer| Self::Cuda(buffer.view_mut());
}
