//! Structures that Rust writes and a kernel reads.

/// Defines a `repr(C)` structure that has a twin in CUDA, with fields of the same names.
///
/// Its `twin_checks()` gives CUDA source that compiles only if the two agree in size, and in the
/// place and size of each field. Append it to the source of every kernel that takes the twin.
macro_rules! twin {
    ($(
        $(#[$attribute:meta])*
        $visibility:vis struct $name:ident as $cuda:literal {
            $($(#[$field_attribute:meta])* $field_visibility:vis $field:ident: $type:ty,)*
        }
    )*) => {$(
        $(#[$attribute])*
        #[derive(Clone, Copy, Debug, bytemuck::Pod, bytemuck::Zeroable)]
        #[repr(C)]
        $visibility struct $name {
            $($(#[$field_attribute])* $field_visibility $field: $type,)*
        }

        impl $name {
            /// CUDA source that compiles only if this structure and its twin are laid out alike.
            $visibility fn twin_checks() -> String {
                let fields = [$((
                    stringify!($field),
                    std::mem::offset_of!(Self, $field),
                    size_of::<$type>(),
                )),*];
                $crate::cuda::twin_checks($cuda, size_of::<Self>(), &fields)
            }
        }
    )*};
}

pub(crate) use twin;

/// `fields` holds each one's name, offset and size.
pub(crate) fn twin_checks(name: &str, size: usize, fields: &[(&str, usize, usize)]) -> String {
    let whole =
        format!("static_assert(sizeof({name}) == {size}, \"{name} differs from Rust's\");\n");
    let field = |(field, offset, size): &(&str, usize, usize)| {
        // NVRTC has no `offsetof`. This is what CUDA's own C++ library defines it as.
        format!(
            "static_assert(__INTADDR__(&(({name}*)0)->{field}) == {offset} && \
             sizeof({name}::{field}) == {size}, \"{name}::{field} differs from Rust's\");\n"
        )
    };
    whole + &fields.iter().map(field).collect::<String>()
}

#[cfg(test)]
mod tests {
    use crate::cuda::compile_for;

    twin! {
        struct Pair as "Pair" {
            address: u64,
            first: u32,
            count: u32,
        }
    }

    #[test]
    #[ignore = "needs NVRTC"]
    fn nvrtc_refuses_a_twin_that_differs() {
        let compile = |fields| {
            compile_for(&format!("struct Pair {{ {fields} }};\n{}", Pair::twin_checks()), 90)
        };
        assert!(compile("float* address; int first, count;").is_ok());
        for (fields, fault) in [
            ("float* address; int count, first;", "Pair::first differs"),
            ("float* address; int first; short count;", "Pair::count differs"),
            ("float* address; int first, count, more;", "Pair differs"),
        ] {
            let message = compile(fields).expect_err(fields).to_string();
            assert!(message.contains(fault), "{message}");
        }
    }
}
