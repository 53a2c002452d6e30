//! Compiles this crate a second time, as the library to preload, for the first to embed.

use std::env;
use std::path::PathBuf;
use std::process::Command;

fn main() {
    println!("cargo::rerun-if-changed=src");
    println!("cargo::rustc-check-cfg=cfg(preload)");
    let variable = |name| env::var(name).expect("cargo sets it");
    let library = PathBuf::from(variable("OUT_DIR")).join("preload.so");
    let is_supported = variable("CARGO_CFG_TARGET_OS") == "linux"
        && variable("CARGO_CFG_TARGET_ENV") == "gnu"
        && matches!(variable("CARGO_CFG_TARGET_ARCH").as_str(), "x86_64" | "aarch64");
    if !is_supported {
        std::fs::write(library, []).expect("OUT_DIR can be written");
        return;
    }
    let mut rustc = Command::new(variable("RUSTC"));
    rustc.args(["src/lib.rs", "--crate-name=vramark_trace", "--crate-type=cdylib", "--edition=2024", "--cfg=preload"]);
    rustc.args(["-Copt-level=3", "-Clto", "-Ccodegen-units=1", "-Cpanic=abort", "-Cstrip=symbols"]);
    // A native stack is unwound from inside a hook.
    rustc.arg("-Cforce-unwind-tables=yes");
    // Linked to no C library, it asks for no symbol versions, and so loads beside old glibc and musl alike.
    rustc.args(["-Clink-arg=-nostdlib", "-Clink-arg=-Wl,-Bsymbolic", "--target", &variable("TARGET")]);
    if let Ok(linker) = env::var("RUSTC_LINKER") {
        rustc.arg(format!("-Clinker={linker}"));
    }
    let status = rustc.arg("-o").arg(library).status();
    assert!(status.is_ok_and(|status| status.success()), "the tracer did not build");
}
