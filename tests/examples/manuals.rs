//! Writes the man pages and shell completions of both programs under a `share` folder.

#![allow(unexpected_cfgs, reason = "the daemon's feature `experiments` adds nothing to its manual")]

#[path = "../../profiler-daemon/src/capture/choices.rs"]
mod capture;
#[path = "../../profiler-daemon/src/run/flags.rs"]
#[allow(dead_code, reason = "only the definition of the flags is needed")]
mod flags;

use std::fs;
use std::path::PathBuf;

use clap::CommandFactory;
use clap_complete::Shell;

fn main() -> std::io::Result<()> {
    let share = PathBuf::from(std::env::args_os().nth(1).expect("give the folder"));
    for mut command in [flags::Flags::command(), profctl::command()] {
        let name = command.get_name().to_owned();
        fs::create_dir_all(share.join("man/man1"))?;
        clap_mangen::generate_to(command.clone(), share.join("man/man1"))?;
        for (shell, folder, file) in [
            (Shell::Bash, "bash-completion/completions", name.clone()),
            (Shell::Zsh, "zsh/vendor-completions", format!("_{name}")),
            (Shell::Fish, "fish/vendor_completions.d", format!("{name}.fish")),
        ] {
            fs::create_dir_all(share.join(folder))?;
            clap_complete::generate(
                shell,
                &mut command,
                &name,
                &mut fs::File::create(share.join(folder).join(file))?,
            );
        }
    }
    Ok(())
}
