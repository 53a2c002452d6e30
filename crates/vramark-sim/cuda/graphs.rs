//! Graphs of allocations, frees and work, which run in the order that they were added. All graphs on a device
//! share one reserve, which grows at an upload or a launch and shrinks only at a trim.

use std::collections::HashMap;

use crate::entry::*;
use crate::location::Properties;
use crate::process::Process;
use crate::reserve::Reserve;

const AUTO_FREE_ON_LAUNCH: u64 = 1;
const UPLOAD: u64 = 2;
const USED_HIGH: u32 = 1;
const RESERVED_HIGH: u32 = 3;

#[derive(Clone, Copy, PartialEq)]
pub enum Node {
    Allocate(u64),
    Free(u64),
    /// So many nanoseconds.
    Work(u64),
}

/// `CUDA_MEM_ALLOC_NODE_PARAMS`.
#[repr(C)]
pub struct AllocationNode {
    properties: Properties,
    rest_of_properties: [u64; 9],
    access: [usize; 2],
    bytes: u64,
    address: u64,
}

/// `CUDA_GRAPH_INSTANTIATE_PARAMS`.
#[repr(C)]
pub struct Instantiation {
    flags: u64,
    upload_stream: usize,
    failed_node: usize,
    result: u32,
}

#[derive(Clone, Copy)]
struct Block {
    device: Option<i32>,
    bytes: u64,
    alive: bool,
    launched: bool,
}

#[derive(Default)]
pub struct Graphs {
    drafts: HashMap<usize, Vec<Node>>,
    /// Each executable graph's nodes and flags.
    executables: HashMap<usize, (Vec<Node>, u64)>,
    /// A node's address is fixed, so it is never given out again.
    blocks: HashMap<u64, Block>,
    reserves: HashMap<Option<i32>, Reserve>,
}

impl Graphs {
    fn reserve(&mut self, device: Option<i32>) -> &mut Reserve {
        self.reserves.entry(device).or_insert(Reserve { device, ..Reserve::default() })
    }

    /// The most that the nodes add to each device's use at any moment.
    fn needs(&self, nodes: &[Node]) -> HashMap<Option<i32>, u64> {
        let (mut changes, mut most) = (HashMap::new(), HashMap::new());
        for &node in nodes {
            let (block, sign) = match node {
                // One that is still alive is freed before the launch, and takes its own place again.
                Node::Allocate(address) => (self.blocks[&address], i128::from(!self.blocks[&address].alive)),
                Node::Free(address) => (self.blocks[&address], -1),
                Node::Work(_) => continue,
            };
            let change: &mut i128 = changes.entry(block.device).or_default();
            *change += sign * i128::from(block.bytes);
            let most: &mut u64 = most.entry(block.device).or_default();
            *most = (*change).clamp((*most).into(), u64::MAX.into()) as u64;
        }
        most
    }

    pub fn device_of(&self, start: u64) -> Option<i32> {
        self.blocks.get(&start)?.device
    }

    /// PyTorch frees what a capture allocated whether or not the graph has ever run.
    pub fn free_from_outside(&mut self, address: u64) -> Outcome {
        if self.blocks.get(&address).is_some_and(|block| !block.launched) { Ok(()) } else { self.free(address) }
    }

    fn free(&mut self, address: u64) -> Outcome {
        let block = self.blocks.get_mut(&address).filter(|block| block.alive).ok_or(INVALID_VALUE)?;
        block.alive = false;
        let Block { device, bytes, .. } = *block;
        self.reserve(device).used -= bytes;
        Ok(())
    }

    fn revive(&mut self, address: u64) {
        let block = Block { alive: true, launched: true, ..self.blocks[&address] };
        self.blocks.insert(address, block);
        self.reserve(block.device).hand_out(block.bytes);
    }
}

impl Process {
    pub fn create_graph(&mut self) -> usize {
        let handle = self.handle();
        self.graphs.drafts.insert(handle, Vec::new());
        handle
    }

    pub fn add_node(&mut self, graph: usize, node: Node) -> Outcome {
        let nodes = self.graphs.drafts.get_mut(&graph).ok_or(INVALID_VALUE)?;
        if let Node::Free(address) = node {
            require(self.graphs.blocks.contains_key(&address) && !nodes.contains(&node))?;
        }
        nodes.push(node);
        Ok(())
    }

    pub fn add_allocation(&mut self, graph: usize, device: Option<i32>, bytes: u64) -> Result<u64, Code> {
        let address = self.memory.address();
        self.graphs.blocks.insert(address, Block { device, bytes, alive: false, launched: false });
        self.add_node(graph, Node::Allocate(address)).map(|()| address)
    }

    fn instantiate(&mut self, graph: usize, flags: u64) -> Result<usize, Code> {
        let (handle, nodes) = (self.handle(), self.graphs.drafts.get(&graph).ok_or(INVALID_VALUE)?.clone());
        self.graphs.executables.insert(handle, (nodes, flags));
        Ok(handle)
    }

    fn upload(&mut self, executable: usize, stream: usize) -> Outcome {
        self.stream(stream)?;
        self.stream_outside_capture(stream)?;
        let (nodes, _) = self.graphs.executables.get(&executable).ok_or(INVALID_VALUE)?;
        for (device, bytes) in self.graphs.needs(nodes) {
            let reserve = *self.graphs.reserve(device);
            *self.graphs.reserve(device) = reserve.with_room(self, bytes)?;
        }
        Ok(())
    }

    fn launch(&mut self, executable: usize, stream: usize) -> Outcome {
        let (nodes, flags) = self.graphs.executables.get(&executable).ok_or(INVALID_VALUE)?.clone();
        let own =
            nodes.iter().filter_map(|node| if let Node::Allocate(address) = node { Some(*address) } else { None });
        let own: Vec<u64> = own.collect();
        let alive = |address: &u64| self.graphs.blocks[address].alive;
        require(flags & AUTO_FREE_ON_LAUNCH != 0 || !own.iter().any(alive))?;
        require(
            nodes.iter().all(|node| !matches!(node, Node::Free(address) if !own.contains(address) && !alive(address))),
        )?;
        self.upload(executable, stream)?;
        for address in own {
            let _ = self.graphs.free(address);
        }
        for node in nodes {
            match node {
                Node::Allocate(address) => self.graphs.revive(address),
                Node::Free(address) => self.graphs.free(address)?,
                Node::Work(nanoseconds) => self.enqueue(stream, nanoseconds)?,
            }
        }
        Ok(())
    }

    fn graph_reserve(&mut self, device: i32) -> Result<&mut Reserve, Code> {
        self.outside_capture()?;
        self.unit(device)?;
        Ok(self.graphs.reserve(Some(device)))
    }
}

calls! {
    fn cuGraphCreate(process, graph: *mut usize, _flags: u32) {
        out(graph, process.create_graph())
    }
    fn cuGraphDestroy(process, graph: usize) {
        process.graphs.drafts.remove(&graph).map(drop).ok_or(INVALID_VALUE)
    }
    fn cuGraphGetNodes(process, graph: usize, nodes: *mut usize, count: *mut usize) {
        // Nodes have no handles here, so they can only be counted.
        if !nodes.is_null() {
            return Err(NOT_SUPPORTED);
        }
        out(count, process.graphs.drafts.get(&graph).ok_or(INVALID_VALUE)?.len())
    }
    fn cuGraphAddMemAllocNode(
        process, node: *mut usize, graph: usize, _after: usize, _count: usize, parameters: *mut AllocationNode
    ) {
        let parameters = parameters.as_mut().ok_or(INVALID_VALUE)?;
        parameters.address = process.add_allocation(graph, process.payer(parameters.properties)?, parameters.bytes)?;
        out(node, process.handle())
    }
    fn cuGraphAddMemFreeNode(process, node: *mut usize, graph: usize, _after: usize, _count: usize, address: u64) {
        process.add_node(graph, Node::Free(address))?;
        out(node, process.handle())
    }
    fn cuGraphInstantiateWithFlags(process, executable: *mut usize, graph: usize, flags: u64) {
        require(flags & UPLOAD == 0)?;
        out(executable, process.instantiate(graph, flags)?)
    }
    fn cuGraphInstantiateWithParams | cuGraphInstantiateWithParams_ptsz(
        process, executable: *mut usize, graph: usize, parameters: *mut Instantiation
    ) {
        let parameters = parameters.as_mut().ok_or(INVALID_VALUE)?;
        let handle = process.instantiate(graph, parameters.flags)?;
        let upload = parameters.flags & UPLOAD != 0;
        let outcome = if upload { process.upload(handle, parameters.upload_stream) } else { Ok(()) };
        (parameters.failed_node, parameters.result) = (0, outcome.is_err().into());
        outcome.and_then(|()| out(executable, handle))
    }
    fn cuGraphExecDestroy(process, executable: usize) {
        process.graphs.executables.remove(&executable).map(drop).ok_or(INVALID_VALUE)
    }
    fn cuGraphUpload | cuGraphUpload_ptsz(process, executable: usize, stream: usize) {
        process.upload(executable, stream)
    }
    fn cuGraphLaunch | cuGraphLaunch_ptsz(process, executable: usize, stream: usize) {
        process.launch(executable, stream)
    }
    fn cuDeviceGetGraphMemAttribute(process, device: i32, attribute: u32, value: *mut u64) {
        let Reserve { used, used_high, reserved, reserved_high, .. } = *process.graph_reserve(device)?;
        out(value, *[used, used_high, reserved, reserved_high].get(attribute as usize).ok_or(INVALID_VALUE)?)
    }
    fn cuDeviceSetGraphMemAttribute(process, device: i32, attribute: u32, value: *const u64) {
        let reserve = process.graph_reserve(device)?;
        match (attribute, given(value)?) {
            (USED_HIGH, 0) => reserve.used_high = reserve.used,
            (RESERVED_HIGH, 0) => reserve.reserved_high = reserve.reserved,
            _ => return Err(INVALID_VALUE),
        }
        Ok(())
    }
    fn cuDeviceGraphMemTrim(process, device: i32) {
        let reserve = *process.graph_reserve(device)?;
        *process.graphs.reserve(Some(device)) = reserve.trimmed(process, 0);
        Ok(())
    }
}
