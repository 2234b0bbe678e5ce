//! The findings on a process's libraries, each said once for all that share it.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use profiler_report::counted;
use profiler_report::render::Block;

use super::binary;
use super::finding::{Finding, Subject, Verdict, finding_blocks};

pub(super) fn blocks(libraries: &[&Subject]) -> Vec<Block> {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for library in libraries {
        for finding in &library.findings {
            let found = finding.general.as_ref().map_or(&*finding.found, |general| general.found);
            let key = (Reverse(finding.verdict), finding.check, found);
            groups.entry(key).or_default().push((library.file_name(), finding));
        }
    }
    let heading = format!("Its {} libraries (--all shows each)", libraries.len());
    let mut blocks = vec![Block::Heading(heading)];
    for ((Reverse(verdict), check, found), members) in groups {
        let which = match verdict {
            Verdict::Ok => counted(members.len() as u64, "file"),
            _ => members.iter().map(named).collect::<Vec<_>>().join(", "),
        };
        let fixes = fixes(members.iter().map(|&(_, finding)| finding));
        blocks.extend(finding_blocks(verdict, check, &format!("{found}. In {which}"), fixes));
    }
    blocks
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
    if !packages.is_empty() {
        fixes.push(binary::install(&Vec::from_iter(packages).join(" ")));
    }
    fixes
}
