//! The runtimes that are known.

use std::sync::Arc;

use profiler_binary::{Elf, Source};

use crate::cpython::CPython;
use crate::dotnet::DotNet;
use crate::hotspot::HotSpot;
use crate::image::Image;
use crate::runtime::Runtime;
use crate::v8::V8;
use crate::{perl, php, ruby};

type Examine = fn(&Image) -> Arc<dyn Runtime>;

/// Each by a symbol that its binary exports, whatever the file is called and however it is stripped.
const RUNTIMES: [(&str, Examine); 7] = [
    (CPython::MARK, |image| Arc::new(CPython::examine(image))),
    (HotSpot::MARK, |image| Arc::new(HotSpot::examine(image))),
    (V8::MARK, |image| Arc::new(V8::examine(image))),
    (ruby::MARK, |image| Arc::new(ruby::examine(image))),
    (php::MARK, |image| Arc::new(php::examine(image))),
    (perl::MARK, |image| Arc::new(perl::examine(image))),
    (DotNet::MARK, |_| Arc::new(DotNet)),
];

/// The runtime that a binary holds. Any other binary costs a few short reads.
pub fn detect(elf: &Elf, source: &impl Source) -> Option<Arc<dyn Runtime>> {
    let (_, examine) = RUNTIMES.iter().find(|(mark, _)| elf.exports(source, mark))?;
    Some(examine(&Image::new(&(elf, source))))
}
