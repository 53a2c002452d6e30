//! The video memory manager's performance counters through PDH, and an adapter's PCI address through D3DKMT.

use std::ptr::{null, null_mut};

use libloading::os::windows::{LOAD_LIBRARY_SEARCH_SYSTEM32, Library};
use parking_lot::Mutex;
use windows_sys::Wdk::Graphics::Direct3D::*;
use windows_sys::Win32::Foundation::{LUID, NTSTATUS};
use windows_sys::Win32::System::Performance::*;

use crate::gpu::PciAddress;
use crate::os::gpu_counters::{Collection, Counters, Instance, Luid, Started};

pub const GPU_COUNTERS: Option<fn() -> Started> = Some(start);

/// A process's `Local` and `Non Local` usage is resident memory. Its `Dedicated` and `Shared` usage is committed
/// memory, which can far exceed the card.
const PATHS: [&str; 4] = [
    r"\GPU Process Memory(*)\Local Usage",
    r"\GPU Process Memory(*)\Non Local Usage",
    r"\GPU Adapter Memory(*)\Dedicated Usage",
    r"\GPU Adapter Memory(*)\Shared Usage",
];

/// From pdh.h; `windows-sys` lacks them.
const PDH_FMT_NOSCALE: PDH_FMT = 0x1000;
const PDH_FMT_NOCAP100: PDH_FMT = 0x8000;

struct Query {
    handle: PDH_HQUERY,
    counters: [PDH_HCOUNTER; 4],
}

// SAFETY: PDH's handles belong to the process, and not to a thread.
unsafe impl Send for Query {}

impl Drop for Query {
    fn drop(&mut self) {
        // SAFETY: the query is open, and neither it nor its counters are used again.
        unsafe { PdhCloseQuery(self.handle) };
    }
}

fn check(status: u32) -> Result<(), String> {
    match status {
        0 => Ok(()),
        PDH_CSTATUS_NO_OBJECT | PDH_CSTATUS_NO_COUNTER => Err(format!("they are missing: PDH error {status:#X}")),
        PDH_NO_DATA => Err("they have no data, or this user may not read them".into()),
        _ => Err(format!("PDH error {status:#X}")),
    }
}

fn start() -> Started {
    let mut handle = null_mut();
    // SAFETY: no source means live data, and `handle` receives the answer.
    check(unsafe { PdhOpenQueryW(null(), 0, &mut handle) })?;
    let mut query = Query { handle, counters: [null_mut(); 4] };
    for (path, counter) in PATHS.iter().zip(&mut query.counters) {
        let path: Vec<u16> = path.encode_utf16().chain([0]).collect();
        // SAFETY: the query is open, the path ends in a zero, and `counter` receives the answer.
        check(unsafe { PdhAddEnglishCounterW(handle, path.as_ptr(), 0, counter) })?;
    }
    let query = Mutex::new(query);
    // Whatever the first collection must load should not count as a list's cost. A failure will show again.
    _ = query.collect();
    Ok(Box::new(query))
}

/// The instances that the last collection found. The caller holds the query, so they do not change meanwhile.
fn instances(counter: PDH_HCOUNTER) -> Result<Vec<Instance>, String> {
    let format = PDH_FMT_LARGE | PDH_FMT_NOSCALE | PDH_FMT_NOCAP100;
    let (mut size, mut count) = (0, 0);
    // SAFETY: the counter is open, and a size of zero with no buffer asks for the size.
    match unsafe { PdhGetFormattedCounterArrayW(counter, format, &mut size, &mut count, null_mut()) } {
        PDH_MORE_DATA => {}
        PDH_NO_DATA | PDH_CSTATUS_NO_INSTANCE => return Ok(Vec::new()),
        status => return check(status).map(|()| Vec::new()),
    }
    // The names follow the items in the same buffer.
    let room = (size as usize).div_ceil(size_of::<PDH_FMT_COUNTERVALUE_ITEM_W>());
    let mut items = vec![PDH_FMT_COUNTERVALUE_ITEM_W::default(); room];
    // SAFETY: the buffer is aligned for the items, and has at least `size` bytes.
    check(unsafe { PdhGetFormattedCounterArrayW(counter, format, &mut size, &mut count, items.as_mut_ptr()) })?;
    let read = |item: &PDH_FMT_COUNTERVALUE_ITEM_W| {
        let valid = matches!(item.FmtValue.CStatus, PDH_CSTATUS_VALID_DATA | PDH_CSTATUS_NEW_DATA);
        // SAFETY: the name ends in a zero within the live buffer, and the value is in the format asked for.
        unsafe {
            let name: Vec<u16> = (0..).map(|at| *item.szName.add(at)).take_while(|&unit| unit != 0).collect();
            Instance {
                name: String::from_utf16_lossy(&name),
                value: valid.then_some(item.FmtValue.Anonymous.largeValue),
            }
        }
    };
    Ok(items.iter().take(count as usize).filter(|item| !item.szName.is_null()).map(read).collect())
}

impl Counters for Mutex<Query> {
    fn collect(&self) -> Result<Collection, String> {
        let query = self.lock();
        // SAFETY: the query is open.
        check(unsafe { PdhCollectQueryData(query.handle) })?;
        let [local, non_local, dedicated, shared] = query.counters.map(instances);
        Ok(Collection { dedicated: [local?, dedicated?].concat(), shared: [non_local?, shared?].concat() })
    }

    fn address(&self, Luid { high, low }: Luid) -> Option<PciAddress> {
        type Call<T> = unsafe extern "system" fn(*mut T) -> NTSTATUS;
        let luid = LUID { LowPart: low, HighPart: high.cast_signed() };
        let mut adapter = D3DKMT_OPENADAPTERFROMLUID { AdapterLuid: luid, hAdapter: 0 };
        let mut address = D3DKMT_ADAPTERADDRESS::default();
        // SAFETY: the signatures are d3dkmthk.h's, each call gets a live structure of its type, and the library
        // outlives the calls. It is loaded here since not every gdi32 has them all.
        let status = unsafe {
            let gdi = Library::load_with_flags("gdi32.dll", LOAD_LIBRARY_SEARCH_SYSTEM32).ok()?;
            let open = gdi.get::<Call<D3DKMT_OPENADAPTERFROMLUID>>(b"D3DKMTOpenAdapterFromLuid\0").ok()?;
            let ask = gdi.get::<Call<D3DKMT_QUERYADAPTERINFO>>(b"D3DKMTQueryAdapterInfo\0").ok()?;
            let close = gdi.get::<Call<D3DKMT_CLOSEADAPTER>>(b"D3DKMTCloseAdapter\0").ok()?;
            if open(&mut adapter) != 0 {
                return None;
            }
            let status = ask(&mut D3DKMT_QUERYADAPTERINFO {
                hAdapter: adapter.hAdapter,
                Type: KMTQAITYPE_ADAPTERADDRESS,
                pPrivateDriverData: (&raw mut address).cast(),
                PrivateDriverDataSize: size_of::<D3DKMT_ADAPTERADDRESS>() as u32,
            });
            close(&mut D3DKMT_CLOSEADAPTER { hAdapter: adapter.hAdapter });
            status
        };
        (status == 0).then_some(PciAddress { bus: address.BusNumber, device: address.DeviceNumber })
    }
}
