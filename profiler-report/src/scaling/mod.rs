//! Why a program does not scale: speedup stacks and each thread's time, from `profilerd --off-cpu`.

mod causes;
mod chart;
mod loss;
mod runs;
mod serial;
mod speedup;
mod speedup_layout;
mod threads;

pub use causes::{Cause, CauseKind};
pub use loss::SpeedupLoss;
pub use speedup::{Speedup, SpeedupRun, speedup};
pub use speedup_layout::SpeedupCaveat;
pub use threads::{Thread, Threads, threads};
