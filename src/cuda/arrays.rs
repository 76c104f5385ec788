//! Arrays in host or device memory.

use bytemuck::Pod;

use super::{Buffer, Stream, View, ViewMut};
use crate::error::check_length;
use crate::{Error, Result};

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
    pub(crate) fn len(&self) -> usize {
        match self {
            Self::Host(values) => values.len(),
            Self::Cuda(view) => view.len(),
        }
    }
}

impl<T: Pod> Output<'_, T> {
    pub(crate) fn as_input(&self) -> Input<'_, T> {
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

/// Checks that an array has `length` values, on the card of `stream` or else in host memory.
pub fn check_array<V: Pod>(
    stream: Option<&Stream>,
    name: &str,
    array: Option<Input<'_, V>>,
    length: usize,
) -> Result<()> {
    let Some(array) = array else { return Ok(()) };
    check_length(name, array.len(), length)?;
    let cause = match (array, stream) {
        (Input::Host(_), None) => return Ok(()),
        (Input::Cuda(view), Some(stream)) => return stream.gpu().check_same(name, view.ordinal()),
        (Input::Host(_), Some(_)) => "is in host memory, but a call on a stream takes the card's",
        (Input::Cuda(_), None) => "is in a card's memory, but a call on a device takes the host's",
    };
    Err(Error::InvalidInput(format!("{name} {cause}")))
}

/// Null for an array that is not there.
pub fn address<V: Pod>(array: Option<Input<'_, V>>) -> u64 {
    match array {
        Some(Input::Cuda(view)) => view.address(),
        _ => 0,
    }
}

pub fn slice<V: Pod>(array: Input<'_, V>) -> &[V] {
    match array {
        Input::Host(values) => values,
        Input::Cuda(_) => unreachable!("a checked call for the CPU is in host memory"),
    }
}

pub fn slice_mut<V: Pod>(array: Output<'_, V>) -> &mut [V] {
    match array {
        Output::Host(values) => values,
        Output::Cuda(_) => unreachable!("a checked call for the CPU is in host memory"),
    }
}

pub fn upload<V: Pod>(stream: &Stream, array: Option<Input<'_, V>>) -> Result<Option<Buffer<V>>> {
    let Some(Input::Host(values)) = array else { return Ok(None) };
    stream.upload(values).map(Some)
}

pub fn room_for<V: Pod>(
    stream: &Stream,
    array: &Option<Output<'_, V>>,
) -> Result<Option<Buffer<V>>> {
    array.as_ref().map(|array| stream.zeros(array.as_input().len())).transpose()
}

pub fn download<V: Pod>(
    stream: &Stream,
    buffer: Option<Buffer<V>>,
    array: Option<Output<'_, V>>,
) -> Result<()> {
    let (Some(buffer), Some(Output::Host(values))) = (buffer, array) else { return Ok(()) };
    stream.copy_to_host(buffer.view(), values)
}
