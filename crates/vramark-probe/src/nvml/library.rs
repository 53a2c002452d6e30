//! Loads NVML, calls its functions, and makes sense of their errors.

use std::ffi::c_char;

use nvml_wrapper_sys::bindings::*;
use vramark_core::recording::Cause;

use crate::gpu::Failure;
use crate::os;

/// Calls an NVML function, if this driver has it.
macro_rules! call {
    ($nvml:expr, $function:ident($($argument:expr),*)) => {
        match $nvml.library.$function {
            // SAFETY: the signature is nvml.h's. Callers pass handles that this library gave out, and pointers to
            // live values of the declared types and sizes.
            Ok(function) => $crate::nvml::library::check(unsafe { function($($argument),*) }),
            Err(_) => Err($crate::nvml::library::Code(nvmlReturn_enum_NVML_ERROR_FUNCTION_NOT_FOUND)),
        }
    };
}

/// Calls an NVML function whose last argument receives the answer.
macro_rules! get {
    ($nvml:expr, $function:ident($($argument:expr),*)) => {{
        let mut answer = $crate::nvml::library::blank();
        call!($nvml, $function($($argument,)* &mut answer)).map(|()| answer)
    }};
}

/// Calls an NVML function that fills a buffer with text.
macro_rules! get_text {
    ($nvml:expr, $function:ident($($argument:expr),*)) => {{
        let mut buffer = [0; 256];
        call!($nvml, $function($($argument,)* buffer.as_mut_ptr(), 255)).map(|()| $crate::nvml::library::text(&buffer))
    }};
}

pub(super) use {call, get, get_text};

/// Plain C data, for which all zeroes is a value.
pub trait Blank: Copy {}
impl Blank for u32 {}
impl Blank for i32 {}
impl Blank for u64 {}
impl Blank for nvmlFieldValue_t {}
impl Blank for nvmlPciInfo_t {}
impl Blank for nvmlPciInfoExt_t {}
impl Blank for nvmlDevice_t {}
impl Blank for nvmlMemory_t {}
impl Blank for nvmlMemory_v2_t {}
impl Blank for nvmlUtilization_t {}
impl Blank for nvmlTemperature_t {}

pub fn blank<T: Blank>() -> T {
    // SAFETY: `Blank` is implemented only for integers, raw pointers and structs of them.
    unsafe { std::mem::zeroed() }
}

/// What nvml.h's `NVML_STRUCT_VERSION` gives.
pub fn struct_version<T>(version: u32) -> u32 {
    size_of::<T>() as u32 | version << 24
}

/// Names can hold bytes that are not UTF-8.
pub fn text(buffer: &[c_char]) -> String {
    let bytes: Vec<u8> = buffer.iter().map(|c| c.to_ne_bytes()[0]).take_while(|&byte| byte != 0).collect();
    String::from_utf8_lossy(&bytes).into_owned()
}

#[derive(Clone, Copy, PartialEq)]
pub struct Code(pub nvmlReturn_t);

pub fn check(code: nvmlReturn_t) -> Result<(), Code> {
    if code == nvmlReturn_enum_NVML_SUCCESS { Ok(()) } else { Err(Code(code)) }
}

impl Code {
    /// Whether an older form of the call is worth trying.
    pub fn too_new(self) -> bool {
        [nvmlReturn_enum_NVML_ERROR_FUNCTION_NOT_FOUND, nvmlReturn_enum_NVML_ERROR_ARGUMENT_VERSION_MISMATCH]
            .contains(&self.0)
    }
}

impl From<Code> for Failure {
    #[allow(non_upper_case_globals)]
    fn from(Code(code): Code) -> Self {
        let (cause, words) = match code {
            nvmlReturn_enum_NVML_ERROR_NOT_SUPPORTED => (Cause::Unsupported, "not supported"),
            nvmlReturn_enum_NVML_ERROR_FUNCTION_NOT_FOUND => (Cause::Unsupported, "not in this driver"),
            nvmlReturn_enum_NVML_ERROR_DEPRECATED => (Cause::Unsupported, "deprecated"),
            nvmlReturn_enum_NVML_ERROR_NO_PERMISSION => (Cause::NoPermission, "no permission"),
            nvmlReturn_enum_NVML_ERROR_OPERATING_SYSTEM => (Cause::NoPermission, "blocked by the operating system"),
            nvmlReturn_enum_NVML_ERROR_DRIVER_NOT_LOADED => (Cause::DriverNotLoaded, "driver not loaded"),
            nvmlReturn_enum_NVML_ERROR_LIBRARY_NOT_FOUND => (Cause::NoLibrary, "library not found"),
            nvmlReturn_enum_NVML_ERROR_GPU_IS_LOST => (Cause::Lost, "GPU is lost"),
            nvmlReturn_enum_NVML_ERROR_RESET_REQUIRED => (Cause::Lost, "GPU requires a reset"),
            nvmlReturn_enum_NVML_ERROR_LIB_RM_VERSION_MISMATCH => (Cause::VersionMismatch, "version mismatch"),
            nvmlReturn_enum_NVML_ERROR_GPU_NOT_FOUND => (Cause::NoGpus, "no GPU was found"),
            nvmlReturn_enum_NVML_ERROR_INSUFFICIENT_POWER => (Cause::Failed, "power cables are not properly attached"),
            nvmlReturn_enum_NVML_ERROR_IRQ_ISSUE => (Cause::Failed, "trouble with the GPU's interrupts"),
            nvmlReturn_enum_NVML_ERROR_TIMEOUT => (Cause::Failed, "timeout"),
            nvmlReturn_enum_NVML_ERROR_UNKNOWN => (Cause::Failed, "unknown error"),
            _ => (Cause::Failed, "failed"),
        };
        let is_deprecated = code == nvmlReturn_enum_NVML_ERROR_DEPRECATED;
        Self { cause, detail: format!("NVML error {code}: {words}"), is_deprecated }
    }
}

/// It is never shut down or unloaded: a hung call may still be inside, and the program may use it too.
#[derive(Clone)]
pub struct Nvml {
    pub(super) library: &'static NvmlLib,
    pub(super) version: Option<String>,
}

impl Nvml {
    pub fn load() -> Result<Self, Failure> {
        let mut failures = Vec::new();
        for path in os::nvml_paths() {
            // SAFETY: loading NVML runs only its own initialisers.
            let attempt = match unsafe { NvmlLib::new(&path) } {
                Ok(library) => Self::start(Box::leak(Box::new(library))),
                Err(error) => Err(Failure::new(Cause::NoLibrary, error)),
            };
            match attempt {
                Ok(nvml) => return Ok(nvml),
                Err(failure) => failures.push(failure),
            }
        }
        // A library that failed to start says more than one that is not there.
        let most_telling = failures.iter().find(|failure| failure.cause != Cause::NoLibrary).or(failures.first());
        Err(most_telling.cloned().unwrap_or(Failure::new(Cause::NoLibrary, "NVIDIA has no driver for this system")))
    }

    fn start(library: &'static NvmlLib) -> Result<Self, Failure> {
        let mut nvml = Self { library, version: None };
        call!(nvml, nvmlInit_v2())?;
        nvml.version = get_text!(nvml, nvmlSystemGetDriverVersion()).ok();
        Ok(nvml)
    }
}
