//! The few calls of the CUDA driver that vramark makes. Starting CUDA is for helper processes only.

use std::ffi::{c_char, c_void};

use libloading::Library;

use crate::os;

type Handle = *mut c_void;

#[derive(Debug, thiserror::Error)]
pub enum CudaError {
    #[error("the CUDA driver's library cannot be loaded ({0})")]
    NoLibrary(String),
    #[error("{call} failed with {name}")]
    Call { call: &'static str, code: u32, name: String },
}

impl CudaError {
    pub fn is_out_of_memory(&self) -> bool {
        const CUDA_ERROR_OUT_OF_MEMORY: u32 = 2;
        matches!(self, Self::Call { code: CUDA_ERROR_OUT_OF_MEMORY, .. })
    }

    fn is_about_an_ended_context(&self) -> bool {
        const CUDA_ERROR_INVALID_CONTEXT: u32 = 201;
        const CUDA_ERROR_CONTEXT_IS_DESTROYED: u32 = 709;
        matches!(self, Self::Call { code: CUDA_ERROR_INVALID_CONTEXT | CUDA_ERROR_CONTEXT_IS_DESTROYED, .. })
    }
}

pub struct Cuda(Library);

/// The contexts in which this thread's calls can have left work.
#[derive(Default, PartialEq)]
pub struct Contexts {
    primary: Vec<Handle>,
    /// Whether the thread's own context is not one of those.
    has_another: bool,
}

/// Calls the driver with arguments of the types that cuda.h declares.
macro_rules! call {
    ($cuda:expr, $function:ident($($argument:expr => $type:ty),*)) => {
        // SAFETY: the signature is cuda.h's, and callers pass pointers to live values.
        match unsafe { $cuda.0.get::<unsafe extern "system" fn($($type),*) -> u32>(concat!(stringify!($function), "\0").as_bytes()) } {
            // SAFETY: as above.
            Ok(function) => $cuda.check(stringify!($function), unsafe { function($($argument),*) }),
            Err(error) => Err(CudaError::NoLibrary(error.to_string())),
        }
    };
}

impl Cuda {
    /// Loads and initialises CUDA, which breaks this process's later forks.
    pub fn start() -> Result<Self, CudaError> {
        // SAFETY: loading the driver runs only its own initialisers.
        let library = unsafe { Library::new(os::cuda_path()) };
        let cuda = Self(library.map_err(|error| CudaError::NoLibrary(error.to_string()))?);
        call!(cuda, cuInit(0 => u32))?;
        Ok(cuda)
    }

    /// The driver as the program has loaded it, if it has. Asking it about contexts makes none.
    pub fn if_loaded() -> Option<Self> {
        os::loaded_cuda().map(Self)
    }

    /// The UUIDs of the devices on which this process has a primary context, or this thread any context.
    pub fn uuids_with_a_context(&self) -> Result<Vec<String>, CudaError> {
        let mut current = 0;
        let current = call!(self, cuCtxGetDevice(&mut current => *mut i32)).ok().map(|()| current);
        let mut uuids = Vec::new();
        for (device, uuid) in self.devices()?.into_iter().zip(self.uuids()?) {
            if self.has_primary_context(device)? || current == Some(device) {
                uuids.push(uuid);
            }
        }
        Ok(uuids)
    }

    fn has_primary_context(&self, device: i32) -> Result<bool, CudaError> {
        let mut flags = 0;
        let mut active = 0;
        call!(self, cuDevicePrimaryCtxGetState(device => i32, &mut flags => *mut u32, &mut active => *mut i32))?;
        Ok(active != 0)
    }

    /// There are none until the program has initialised the driver.
    pub fn contexts(&self) -> Result<Contexts, CudaError> {
        let Ok(devices) = self.devices() else { return Ok(Contexts::default()) };
        let mut primary = Vec::new();
        for device in devices {
            if self.has_primary_context(device)? {
                // Its handle stays the same for the life of the process.
                let mut context: Handle = std::ptr::null_mut();
                call!(self, cuDevicePrimaryCtxRetain(&mut context => *mut Handle, device => i32))?;
                call!(self, cuDevicePrimaryCtxRelease_v2(device => i32))?;
                primary.push(context);
            }
        }
        let mut current: Handle = std::ptr::null_mut();
        call!(self, cuCtxGetCurrent(&mut current => *mut Handle))?;
        Ok(Contexts { has_another: !current.is_null() && !primary.contains(&current), primary })
    }

    /// Waits until these contexts have done all their work.
    pub fn wait_for(&self, contexts: &Contexts) -> Result<(), CudaError> {
        let unless_ended = |result: Result<(), CudaError>| match result {
            Err(error) if error.is_about_an_ended_context() => Ok(()),
            result => result,
        };
        for &context in &contexts.primary {
            unless_ended(self.wait_within(context))?;
        }
        if contexts.has_another {
            unless_ended(call!(self, cuCtxSynchronize()))?;
        }
        Ok(())
    }

    fn wait_within(&self, context: Handle) -> Result<(), CudaError> {
        call!(self, cuCtxPushCurrent_v2(context => Handle))?;
        let waited = call!(self, cuCtxSynchronize());
        call!(self, cuCtxPopCurrent_v2(&mut std::ptr::null_mut() => *mut Handle)).and(waited)
    }

    fn check(&self, call: &'static str, code: u32) -> Result<(), CudaError> {
        if code == 0 {
            return Ok(());
        }
        let mut text: *const c_char = std::ptr::null();
        // SAFETY: the signature is cuda.h's. The call leaves `text` null, or points it at static text.
        let name = unsafe {
            let lookup = self.0.get::<unsafe extern "system" fn(u32, *mut *const c_char) -> u32>(b"cuGetErrorName\0");
            let found = lookup.is_ok_and(|lookup| lookup(code, &mut text) == 0) && !text.is_null();
            found.then(|| std::ffi::CStr::from_ptr(text).to_string_lossy().into_owned())
        };
        Err(CudaError::Call { call, code, name: name.unwrap_or(format!("error {code}")) })
    }

    pub fn devices(&self) -> Result<Vec<i32>, CudaError> {
        let mut count = 0;
        call!(self, cuDeviceGetCount(&mut count => *mut i32))?;
        let device = |ordinal| {
            let mut device = 0;
            call!(self, cuDeviceGet(&mut device => *mut i32, ordinal => i32)).map(|()| device)
        };
        (0..count).map(device).collect()
    }

    /// Each visible device's UUID, without the `GPU-` or `MIG-` that NVML puts before it.
    pub fn uuids(&self) -> Result<Vec<String>, CudaError> {
        let uuid = |device| {
            let mut bytes = [0u8; 16];
            call!(self, cuDeviceGetUuid_v2(&mut bytes => *mut [u8; 16], device => i32))
                .or_else(|_| call!(self, cuDeviceGetUuid(&mut bytes => *mut [u8; 16], device => i32)))?;
            Ok(vramark_core::recording::uuid_text(bytes))
        };
        self.devices()?.into_iter().map(uuid).collect()
    }

    /// Makes a device's primary context current, creating it if need be.
    pub fn enter(&self, device: i32) -> Result<(), CudaError> {
        let mut context: Handle = std::ptr::null_mut();
        call!(self, cuDevicePrimaryCtxRetain(&mut context => *mut Handle, device => i32))?;
        call!(self, cuCtxSetCurrent(context => Handle))
    }

    pub fn allocate(&self, bytes: usize) -> Result<u64, CudaError> {
        let mut address = 0;
        call!(self, cuMemAlloc_v2(&mut address => *mut u64, bytes => usize)).map(|()| address)
    }
}
