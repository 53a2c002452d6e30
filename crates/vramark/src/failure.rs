//! What a measurement keeps of the error that ended its work. The message may hold secrets, so that is not kept.

use std::fmt::Display;

use vramark_probe::lacked::Lacked;

pub(crate) struct Failure {
    pub(crate) exception: String,
    pub(crate) out_of_memory: bool,
}

impl Failure {
    pub(crate) fn of<E: Display + ?Sized>(error: &E) -> Self {
        let mut lacked = Lacked::default();
        // The alternate form of a chain of errors has its causes too.
        lacked.add(format!("{error:#}").as_bytes());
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
