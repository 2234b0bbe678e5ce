//! What is known of one address in the code cache, and of one method. Both are kept in the cache,
//! and checked against the process before they are used.

use std::ops::{Range, RangeInclusive};
use std::sync::Arc;

use foldhash::HashMap;
use profiler_binary::unwind::{FrameAddress, Rule};
use profiler_model::Language;

use super::code_cache::Blob;
use super::layout::Layout;
use super::partial_frames::{ends_with_call, in_epilogue, in_prologue, whole};
use crate::cache::Key;
use crate::context::Context;
use crate::function::{Function, SourceFrame, mark_inlined};

/// Longer than any epilogue.
const BYTES_BEFORE: u64 = 32;
const LONGEST_PROLOGUE: u64 = 256;

/// Values of [`Key::stamp`].
const METHOD: u64 = 0;
const INTERRUPTED: u64 = 1;
const RETURN: u64 = 2;

#[derive(Clone)]
pub(super) struct Method {
    pub(super) function: Arc<Function>,
    pub(super) bytecodes: Range<u64>,
    identity: u64,
    /// Since when every reading has found it at its address.
    since: u64,
    /// The count of unloadings at which a sample held it, and it was read. One that was read at a
    /// later count may have been dead already, and its address may pass on before the next.
    alive_at: Option<u32>,
    /// The horizon for which its identity was last checked.
    checked_for: u64,
}

pub(super) struct Place {
    /// From the innermost. A stub has one.
    pub(super) frames: Box<[SourceFrame]>,
    /// None for code whose frame has no fixed size.
    pub(super) rule: Option<Rule>,
    /// See [`super::code_cache::BlobFields::original_pc`].
    pub(super) original_pc: Option<u64>,
    /// Whether a Java method can return here.
    pub(super) is_after_java_call: bool,
    pub(super) is_after_call: bool,
    /// Whether the inlined methods are those of a neighbouring address, and may not be its own.
    pub(super) is_approximate: bool,
    /// The first bytes of its instruction.
    pub(super) instruction: [u8; 4],
    /// For a compiled method: the address of its number, and the number.
    compilation: Option<(u64, u32)>,
}

/// Looks things up for one sample.
pub(super) struct Lookup<'a, 'b> {
    pub(super) layout: &'a Layout,
    pub(super) context: &'a mut Context<'b>,
    /// The count of unloadings at the sample lies in this range.
    pub(super) unloadings: RangeInclusive<u32>,
    /// The numbers of compilations that have been read for this horizon, by their addresses.
    pub(super) compilations: &'a mut HashMap<u64, Option<u32>>,
}

impl Lookup<'_, '_> {
    fn key(&self, address: u64, stamp: u64) -> Key {
        Key { process: self.context.process, address, stamp }
    }

    fn unloadings_now(&self) -> Option<u32> {
        self.context.memory.u32(self.layout.unloadings, 0)
    }

    /// None unless it is sure to be the method that had this address at the sample.
    pub(super) fn method(&mut self, address: u64) -> Option<Method> {
        let Context { memory, time, horizon, .. } = *self.context;
        let (key, fields) = (self.key(address, METHOD), &self.layout.methods);
        let (least, most) = self.unloadings.clone().into_inner();
        let mut known = self.context.cache.get::<Method>(key);
        let mut was_replaced = false;
        if let Some(known) = &mut known
            && known.alive_at == Some(least)
            && least == most
        {
            // An agent that redefines a class frees its old methods, and no count tells of that.
            let is_checked = std::mem::replace(&mut known.checked_for, horizon) == horizon;
            was_replaced = !is_checked
                && fields.identity(memory, address).is_some_and(|it| it != known.identity);
            if !was_replaced {
                return (known.since <= time).then(|| known.clone());
            }
            known.alive_at = None;
        }
        let known = known.cloned();
        let identity = fields.identity(memory, address)?;
        let (function, bytecodes) = fields.read(memory, address)?;
        let alive_at = Some(self.unloadings_now()?).filter(|&now| now == least);
        let since = match known {
            Some(known) if *known.function == function && !was_replaced => known.since,
            _ if alive_at.is_some() && !was_replaced => time,
            _ => memory.now(),
        };
        let function = self.context.cache.intern(function);
        let method =
            Method { function, bytecodes, identity, since, alive_at, checked_for: horizon };
        self.context.cache.put(key, method.clone(), 0);
        // One that was there before the sample, and still is, was there in between.
        (since <= time).then_some(method)
    }

    /// None if the code has been freed, or may have been.
    pub(super) fn place(&mut self, address: FrameAddress) -> Option<Arc<Place>> {
        let is_leaf = matches!(address, FrameAddress::Interrupted(_));
        let key = self.key(address.resumes_at(), if is_leaf { INTERRUPTED } else { RETURN });
        if let Some(place) = self.context.cache.get::<Arc<Place>>(key).cloned()
            && self.is_current(&place)
        {
            return Some(place);
        }
        let Layout { code_cache, blob, .. } = self.layout;
        let blob = code_cache.find(self.context.memory, blob, address.resumes_at())?;
        let place = Arc::new(self.describe(&blob, address)?);
        let bytes = size_of::<Place>() + size_of_val(&*place.frames);
        self.context.cache.put(key, place.clone(), bytes);
        Some(place)
    }

    /// Stubs stay for good. So does the code of a process that has ended.
    fn is_current(&mut self, place: &Place) -> bool {
        let Some((address, number)) = place.compilation else { return true };
        let memory = self.context.memory;
        let now = self.compilations.entry(address).or_insert_with(|| memory.u32(address, 0));
        now.is_none_or(|now| now == number)
    }

    fn describe(&mut self, blob: &Blob, address: FrameAddress) -> Option<Place> {
        let (arch, memory, pc) = (self.context.arch, self.context.memory, address.resumes_at());
        let code = memory.bytes(pc.checked_sub(BYTES_BEFORE)?, BYTES_BEFORE + 4)?;
        let (before, &instruction) = code.split_last_chunk()?;
        let mut place = Place {
            frames: Box::default(),
            rule: (blob.frame_bytes > 0).then(|| whole(arch, blob.frame_bytes)),
            original_pc: None,
            is_after_java_call: false,
            is_after_call: ends_with_call(arch, before),
            is_approximate: false,
            instruction,
            compilation: None,
        };
        if !blob.is_method() {
            let stub = self.context.cache.intern(Function::stub(&blob.name));
            place.frames = [SourceFrame::new(Language::Jvm, stub, 0)].into();
            return Some(place);
        }
        let mut is_at_edge = false;
        if let FrameAddress::Interrupted(_) = address {
            let prologue = self.layout.blob.prologue(blob);
            let partial = if pc < prologue.end.max(prologue.start.saturating_add(1)) {
                let len = pc.saturating_sub(prologue.start).min(LONGEST_PROLOGUE);
                Some(in_prologue(arch, &memory.bytes(prologue.start, len)?, blob.frame_bytes))
            } else {
                in_epilogue(arch, before, blob.frame_bytes)
            };
            (is_at_edge, place.rule) = (partial.is_some(), partial.or(place.rule));
        } else {
            place.original_pc = self.layout.blob.original_pc(blob, pc);
        }
        self.name(blob, pc, is_at_edge, &mut place)?;
        place.compilation = Some(self.compilation(blob)?);
        Some(place)
    }

    /// `is_at_edge` is true in a prologue or an epilogue, where nothing is inlined.
    fn name(&mut self, blob: &Blob, pc: u64, is_at_edge: bool, place: &mut Place) -> Option<()> {
        let mut frames = Vec::new();
        if !is_at_edge && !blob.is_native_wrapper() && place.original_pc.is_none() {
            let scopes = self.layout.scopes.at(self.context.memory, blob, pc)?;
            place.is_after_java_call = scopes.is_exact;
            place.is_approximate = scopes.is_at_border && !self.layout.has_all_scopes;
            for (method, bytecode) in scopes.methods {
                frames.push(SourceFrame::at(
                    Language::Jvm,
                    self.method(method)?.function,
                    bytecode,
                ));
            }
        }
        if frames.is_empty() {
            let own = self.method(blob.fields.word(self.layout.blob.method))?;
            frames.push(SourceFrame::new(Language::Jvm, own.function, 0));
        }
        mark_inlined(&mut frames);
        place.frames = frames.into();
        Some(())
    }

    /// None unless the blob is sure to be the one that had its address at the sample.
    fn compilation(&mut self, blob: &Blob) -> Option<(u64, u32)> {
        let field = self.layout.blob.compile_id;
        let (address, number) = (blob.address + field, blob.fields.u32(field));
        if self.context.memory.u32(address, 0)? != number {
            return None;
        }
        // The number of a blob that has been met, and the count of unloadings at that time.
        let key = self.key(address, METHOD);
        let known = self.context.cache.get::<(u32, u32)>(key).copied();
        let since = match known {
            Some((its_number, since)) if its_number == number => since,
            _ => self.unloadings_now()?,
        };
        self.context.cache.put(key, (number, since), 0);
        (since <= *self.unloadings.start()).then_some((address, number))
    }
}
