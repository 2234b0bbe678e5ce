//! The real daemon on this machine's kernel, against workloads whose answers are known.

mod bad_binaries;
mod bad_input;
mod changes;
mod command;
mod debug_files;
mod debug_information;
mod doctor;
mod gate;
mod generated_code;
mod harness;
mod history;
mod later_names;
mod names;
mod notify;
mod outputs;
mod plain_sampler;
mod quality;
mod runtimes;
mod scripts;
mod selection;
mod service;
mod stacks;
mod targets;
mod unusual_frames;
mod upgrade;
mod wait_reasons;
