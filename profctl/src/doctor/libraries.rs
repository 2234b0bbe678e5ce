//! The findings on a process's libraries, each said once for all that share it.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use profiler_report::counted;
use profiler_report::render::Block;

use super::finding::{Finding, Subject, Verdict, finding_blocks};
use super::symbols;

/// More libraries or packages than this are counted, not named.
const MOST_NAMED: usize = 4;

pub(super) struct Group<'a> {
    pub(super) verdict: Verdict,
    check: &'static str,
    found: &'a str,
    members: Vec<(&'a str, &'a Finding)>,
}

pub(super) fn groups<'a>(libraries: &[&'a Subject]) -> Vec<Group<'a>> {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for library in libraries {
        for finding in &library.findings {
            let found = finding.general.as_ref().map_or(&*finding.found, |general| general.found);
            let key = (Reverse(finding.verdict), finding.check, found);
            groups.entry(key).or_default().push((library.file_name(), finding));
        }
    }
    let group =
        |((Reverse(verdict), check, found), members)| Group { verdict, check, found, members };
    groups.into_iter().map(group).collect()
}

impl Group<'_> {
    pub(super) fn blocks(&self) -> Vec<Block> {
        let Self { verdict, check, found, members } = self;
        let which = match *verdict == Verdict::Ok || members.len() > MOST_NAMED {
            true => counted(members.len() as u64, "file"),
            false => members.iter().map(named).collect::<Vec<_>>().join(", "),
        };
        let fixes = fixes(members.iter().map(|&(_, finding)| finding));
        finding_blocks(*verdict, check, &format!("{found}. In {which}"), fixes)
    }
}

fn named(&(name, finding): &(&str, &Finding)) -> String {
    match &finding.general {
        Some(general) => format!("{name} ({}%)", general.percent),
        None => name.to_owned(),
    }
}

/// Each fix once, and all debug packages in one.
fn fixes<'a>(findings: impl Iterator<Item = &'a Finding>) -> Vec<String> {
    let (mut packages, mut fixes) = (BTreeSet::new(), BTreeSet::new());
    for finding in findings {
        match &finding.debug_package {
            Some(package) => _ = packages.insert(package.as_str()),
            None => fixes.extend(finding.fix.clone()),
        }
    }
    let mut fixes = Vec::from_iter(fixes);
    if packages.len() > MOST_NAMED {
        fixes.push(symbols::install("the debug packages that --all names"));
    } else if !packages.is_empty() {
        fixes.push(symbols::install(&Vec::from_iter(packages).join(" ")));
    }
    fixes
}
