//! Unpacks Debian's packages, of any release and architecture, without installing them.

use std::path::Path;

use anyhow::{Context, Result};
use tempfile::TempDir;
use xshell::{Shell, cmd};

use crate::setup;

pub(crate) struct Archive<'a> {
    shell: &'a Shell,
    /// A folder for downloads, and for the package lists of another release.
    work: TempDir,
    options: Vec<String>,
}

impl<'a> Archive<'a> {
    /// The archive that the machine installs from.
    pub(crate) fn own(shell: &'a Shell) -> Result<Self> {
        setup::update_package_lists(shell)?;
        Ok(Self {
            shell,
            work: tempfile::tempdir()?,
            options: vec!["-oAPT::Sandbox::User=root".to_owned()],
        })
    }

    /// Another release's archive, on the machine's mirror, with package lists of its own.
    pub(crate) fn of(shell: &'a Shell, releases: &[&str], architecture: &str) -> Result<Self> {
        let mut archive = Self::own(shell)?;
        let mut sources = String::new();
        for release in releases {
            let label = if release.ends_with("-security") {
                "Label: Debian-Security"
            } else {
                "Label: Debian"
            };
            let mirrors =
                cmd!(shell, "apt-get indextargets --format $(REPO_URI) {label}").quiet().read()?;
            let mirror = mirrors
                .lines()
                .next()
                .context("the guests need a machine that installs from Debian")?;
            sources += &format!("deb {mirror} {release} main\n");
        }
        let work = archive.work.path().display();
        shell.write_file(format!("{work}/sources.list"), sources)?;
        shell.create_dir(format!("{work}/lists/partial"))?;
        let settings = [
            format!("Dir::Etc::SourceList={work}/sources.list"),
            format!("Dir::Etc::SourceParts={work}/lists/partial"),
            format!("Dir::State::Lists={work}/lists"),
            format!("Dir::Cache={work}"),
            "Dir::State::status=/dev/null".to_owned(),
            format!("APT::Architecture={architecture}"),
            format!("APT::Architectures={architecture}"),
            "Acquire::Languages=none".to_owned(),
        ];
        archive.options.extend(settings.map(|setting| format!("-o{setting}")));
        let options = &archive.options;
        cmd!(shell, "apt-get {options...} update -qq").quiet().run()?;
        Ok(archive)
    }

    pub(crate) fn newest_kernel(&self, series: &str) -> Result<String> {
        let options = &self.options;
        let dependencies =
            cmd!(self.shell, "apt-cache {options...} depends {series}").quiet().read()?;
        let mut names =
            dependencies.lines().filter_map(|line| line.trim().strip_prefix("Depends: "));
        Ok(names
            .find(|name| name.starts_with("linux-image-"))
            .with_context(|| format!("apt has no {series}"))?
            .to_owned())
    }

    /// Unpacks packages, with those of their dependencies that are not installed.
    pub(crate) fn unpack_with_dependencies(&self, packages: &[&str], folder: &Path) -> Result<()> {
        let plan =
            cmd!(self.shell, "apt-get install --simulate --no-install-recommends {packages...}")
                .quiet()
                .read()?;
        let missing = plan.lines().filter_map(|line| line.strip_prefix("Inst ")?.split(' ').next());
        self.unpack(&packages.iter().copied().chain(missing).collect::<Vec<_>>(), folder)
    }

    pub(crate) fn unpack(&self, packages: &[&str], folder: &Path) -> Result<()> {
        let (shell, options) = (self.shell, &self.options);
        let _inside = shell.push_dir(shell.create_dir(self.work.path().join("packages"))?);
        cmd!(shell, "apt-get {options...} download -qq {packages...}").quiet().run()?;
        for package in shell.read_dir(".")? {
            cmd!(shell, "dpkg -x {package} {folder}").quiet().run()?;
        }
        Ok(())
    }
}
