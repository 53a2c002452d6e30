fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    // As in the real libraries, their calls to themselves cannot be interposed.
    if std::env::var("CARGO_CFG_TARGET_OS").is_ok_and(|system| system == "linux") {
        println!("cargo::rustc-link-arg-examples=-Wl,-Bsymbolic");
    }
}
