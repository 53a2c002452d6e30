//! Several recordings as one job. No figure sets one host's clock against another's.

mod member;
mod whole;

pub use self::member::{Member, spell};
pub use self::whole::Job;
