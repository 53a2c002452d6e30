//! What a job's launcher tells a process about its place in the job.

use vramark_core::recording::JobRank;

/// The variables for the rank and for the number of ranks. The innermost launcher comes first, since torchrun may
/// itself run under Slurm. Slurm gives a batch script a rank too, but a step's size only to the tasks of `srun`.
const LAUNCHERS: [(&str, &str); 4] = [
    ("RANK", "WORLD_SIZE"),
    ("OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"),
    ("PMI_RANK", "PMI_SIZE"),
    ("SLURM_PROCID", "SLURM_STEP_NUM_TASKS"),
];

pub fn place(variable: impl Fn(&str) -> Option<String>) -> Option<JobRank> {
    let number = |name: &str| variable(name)?.trim().parse().ok();
    LAUNCHERS.iter().find_map(|&(rank, size)| {
        let rank = number(rank)?;
        let of_job = || {
            number("SLURM_NTASKS")
                .filter(|_| size.starts_with("SLURM") && (rank > 0 || number("SLURM_JOB_ID").is_none()))
        };
        Some(JobRank { rank, world_size: number(size).or_else(of_job).filter(|&size| size > rank) })
    })
}

pub fn own_place() -> Option<JobRank> {
    place(|name| std::env::var(name).ok())
}

/// A process's place, by the environment that it was started with.
pub fn place_of(pid: u32) -> Option<JobRank> {
    let entries = crate::os::environment(pid)?;
    place(|name| entries.iter().find_map(|entry| Some(entry.strip_prefix(name)?.strip_prefix('=')?.into())))
}
