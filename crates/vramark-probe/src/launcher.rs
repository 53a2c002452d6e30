//! What a job's launcher tells a process about its place in the job.

use vramark_core::recording::JobRank;

use crate::os;

/// The variables for the rank and for the number of ranks, of launchers that may themselves run under Slurm.
const LAUNCHERS: [(&str, &str); 3] =
    [("RANK", "WORLD_SIZE"), ("OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"), ("PMI_RANK", "PMI_SIZE")];

/// By the innermost launcher.
fn place(variable: impl Fn(&str) -> Option<String>) -> Option<JobRank> {
    let number = |name: &str| variable(name)?.trim().parse().ok();
    let of_launcher = |(rank, size): (&str, &str)| Some(JobRank { rank: number(rank)?, world_size: number(size) });
    let place = LAUNCHERS.into_iter().find_map(of_launcher).or_else(|| place_under_slurm(number))?;
    Some(JobRank { world_size: place.world_size.filter(|&size| size > place.rank), ..place })
}

/// Slurm gives a batch script rank 0 and the job's size too, but a step's size only to the tasks of `srun`.
fn place_under_slurm(number: impl Fn(&str) -> Option<u32>) -> Option<JobRank> {
    let rank = number("SLURM_PROCID")?;
    let may_be_batch_script = rank == 0 && number("SLURM_JOB_ID").is_some();
    let job_size = if may_be_batch_script { None } else { number("SLURM_NTASKS") };
    Some(JobRank { rank, world_size: number("SLURM_STEP_NUM_TASKS").or(job_size) })
}

pub fn own_place() -> Option<JobRank> {
    place(|name| std::env::var(name).ok())
}

/// A process's place, by the environment that it was started with.
pub fn place_of(pid: u32) -> Option<JobRank> {
    let entries = os::environment(pid)?;
    place(|name| entries.iter().find_map(|entry| Some(entry.strip_prefix(name)?.strip_prefix('=')?.into())))
}
