//! What a measurement keeps of the error that ended its work. The message may hold secrets, so that is not kept.

use std::fmt::{Debug, Display};

use vramark_probe::lacked::Lacked;

pub(crate) struct Failure {
    pub(crate) exception: String,
    pub(crate) out_of_memory: bool,
}

impl Failure {
    pub(crate) fn of<E: Display + Debug + ?Sized>(error: &E) -> Self {
        let mut lacked = Lacked::default();
        // An error that wraps another may show it in only one of these forms.
        lacked.add(format!("{error:#} {error:?}").as_bytes());
        Self { exception: short_name::<E>().into(), out_of_memory: lacked.gpu_memory }
    }

    pub(crate) fn panic() -> Self {
        Self { exception: "panic".into(), out_of_memory: false }
    }
}

/// Like `DriverError`. A box or a string says nothing of what it holds.
fn short_name<E: ?Sized>() -> &'static str {
    let without_parameters = std::any::type_name::<E>().split('<').next().unwrap_or_default();
    match without_parameters.rsplit([':', '&']).next() {
        None | Some("Box" | "String" | "str") => "Error",
        Some(name) => name,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn running_out_is_found_in_a_wrapped_error() {
        let wrapping = |cause: &str| crate::Error::new(crate::ErrorKind::Driver, "cannot load").caused_by(cause.into());
        assert!(Failure::of(&wrapping("CUDA_ERROR_OUT_OF_MEMORY")).out_of_memory);
        assert!(!Failure::of(&wrapping("no such file")).out_of_memory);
    }
}
