//! The values of the labels that `--off-cpu` adds. They are part of the store and pprof formats.

/// An enum whose variants are label values.
macro_rules! label_values {
    ($(#[$doc:meta])* $name:ident { $($(#[$each:meta])* $variant:ident = $text:literal,)+ }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[non_exhaustive]
        pub enum $name { $($(#[$each])* $variant,)+ }

        impl $name {
            pub const ALL: &[Self] = &[$(Self::$variant,)+];

            pub fn name(self) -> &'static str {
                match self { $(Self::$variant => $text,)+ }
            }

            pub fn from_name(name: &str) -> Option<Self> {
                match name { $($text => Some(Self::$variant),)+ _ => None }
            }
        }
    };
}

/// The stack of the waits for which none was taken.
pub const NO_STACK: &str = "[no stack]";

label_values! {
    /// Why a thread was off the CPU: the label [`crate::label::WAIT`].
    Wait {
        Lock = "lock",
        Io = "io",
        /// In `epoll`, `poll` or `select`: for a request, a reply, or whatever else a descriptor stands for.
        Poll = "poll",
        Sleep = "sleep",
        /// For other threads or processes: in a join, at a barrier, or on a condition variable.
        Peer = "peer",
        /// Ready to run.
        RunQueue = "run_queue",
        /// Blocked, and the sampler cannot tell on what.
        Other = "other",
    }
}

label_values! {
    /// What a scheduler total counts: the label [`crate::label::ACCOUNT`].
    ///
    /// The totals of a thread have its [`crate::label::TID`]. Those of slots divide the time for which
    /// fewer threads ran than the label [`crate::label::THREADS`] says, and have the stacks that waited.
    Account {
        Running = "running",
        /// Running time, divided at each moment by how many threads ran.
        Share = "share",
        /// Blocked or ready to run, as the label `wait` says.
        Waiting = "waiting",
        /// Events were lost, and the thread's state is not known.
        Unknown = "unknown",
        /// How long any thread lived.
        Wall = "wall",
        /// Slots that a wait kept idle, as the label `wait` says.
        SlotsWaiting = "slots:waiting",
        /// Idle while just one thread had work, and ran.
        SlotsAlone = "slots:alone",
        /// Idle while at most one thread had work, and was blocked.
        SlotsSerial = "slots:serial",
        /// Idle while several threads had work, but too few.
        SlotsImbalance = "slots:imbalance",
        /// Idle, or not, while events were lost.
        SlotsUnknown = "slots:unknown",
        /// Running time beyond the slots.
        SlotsExcess = "slots:excess",
    }
}

label_values! {
    /// What kept slots idle while a CPU sample was taken: the label [`crate::label::OTHERS`].
    Others {
        Idle = "idle",
        PartlyIdle = "partly_idle",
        LockedOut = "locked_out",
    }
}

impl Wait {
    /// The frame in which the stack of such a wait ends.
    pub fn leaf(self) -> &'static str {
        match self {
            Self::Lock => "[waiting for a lock]",
            Self::Io => "[waiting for I/O]",
            Self::Poll => "[waiting for events]",
            Self::Sleep => "[sleeping]",
            Self::Peer => "[waiting for other threads]",
            Self::RunQueue => "[waiting for a CPU]",
            Self::Other => "[blocked]",
        }
    }
}
