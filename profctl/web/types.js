// The answers of the server, as docs/web.md describes them. This file holds no code.

/**
 * @typedef {Record<string, string | number | string[] | undefined>} Params
 * @typedef {{ element: HTMLElement, update: () => void }} Part A piece of the page, which follows the view.
 * @typedef {{ start: string, end: string }} Span
 * @typedef {{ name: string, cost: number }} Named
 * @typedef {Record<string, string>} ShortNames
 * @typedef {"slower" | "faster" | "moved" | "noise"} Verdict
 */

/**
 * @typedef {{ where: string[], patterns: Record<"focus" | "ignore" | "hide", string[]>, frames: string,
 *   no_inline: boolean, verbatim: boolean, kind: string, event: string | null }} Flags
 * @typedef {{ version: string, sources: string[], titles: Record<string, string>, view: string, store: boolean,
 *   zone: { name: string | null, offset: number }, flags: Flags }} Session
 * @typedef {{ source: string, recording: string | null, range: Span | null, labels: string, live: boolean }} Resolved
 */

/**
 * @typedef {{ id: string, name: string | null, kind: string, target: string, host: string, frequency: number,
 *   labels: Record<string, string>, variants: string[], start: string, seconds: number, samples: number,
 *   runs: number, state: string }} Recording
 * @typedef {{ dir: string, bytes: number, history_start: string | null, history_end: string | null }} Store
 * @typedef {{ recordings: Recording[], stores: Store[], left_out: number, notes: string[] }} Recordings
 */

/**
 * @typedef {Named & { colour?: number }} Series The page adds the colour.
 * @typedef {Span & { costs: number[], other: number }} Point
 * @typedef {Span & { by: string, recording: string | null, live: boolean, series: Series[], left_out: number,
 *   names: Record<string, string>, points: Point[], gaps: Span[], exact: boolean, unit: string,
 *   level: boolean }} Timeline
 */

/**
 * @typedef {{ samples: number, whole: number, bridged: number, guessed: number, cut: number, unnamed: number,
 *   running_unnamed: number }} BinaryCounts
 * @typedef {{ samples: number, cut: Record<string, number>, guessed: number, unnamed_samples: Record<string, number>,
 *   binaries: Record<string, BinaryCounts> }} QualityCounts
 * @typedef {{ summary: string, hints: string[], counts: QualityCounts }} Quality
 * @typedef {{ name: string, kind: string, unit: string, total: number, samples: number | null, start: string | null,
 *   seconds: number, quality: Quality | null, memory: object | null, lead: string[], notes: string[] }} Summary
 */

/**
 * @typedef {{ id: string, name: string, short_name?: string, kind?: string, module?: string, file?: string,
 *   line?: number, also?: string[] }} Func The page adds `also`, its former names.
 * @typedef {{ depth: number[], function: number[] }} Shape
 * @typedef {Shape & { total: number[], self: number[] }} PlainFrames
 * @typedef {Shape & { width: number[], before: number[], after: number[], verdict: Verdict[],
 *   causes: number[] }} DiffFrames
 * @typedef {{ unit: string, per?: string, functions: Func[], frames: PlainFrames | DiffFrames,
 *   complete: boolean }} Flame
 */

/**
 * @typedef {{ name: string, self: number, total: number, waits?: number, longest?: number }} TopRow
 * @typedef {{ unit: string, total: number, rows: TopRow[], left_out: number, short_names: ShortNames }} Top
 * @typedef {{ unit: string, function: string, self: number, total: number, callers: Named[], callees: Named[],
 *   left_out: number, short_names: ShortNames }} Callers
 * @typedef {{ file: string, line: number, self: number, total: number, text: string | null }} SourceLine
 * @typedef {{ unit: string, total: number, rows: SourceLine[], notes: string[] }} Lines
 */

/**
 * @typedef {{ name: string, before: number, after: number, delta: number, verdict: Verdict, scope: string,
 *   calling: string | null, counted_in: string | null,
 *   path: string[], under: string[], includes: string[] }} DiffRow
 * @typedef {{ from: string, to: string, how: string, before: number, after: number }} Move
 * @typedef {{ unit: string, per: string, rows: DiffRow[], changes: string[], moves: Move[], left_out: number,
 *   headline: string, reach: string, caveats: string[], notes: string[], sources: string[] | null,
 *   lead: string[], evidence: string[], unconfirmed: DiffRow[], unconfirmed_changes: string[], short_names: ShortNames }} Diff
 */

/**
 * @typedef {{ loss: string, part: "waits" | "runs_meanwhile" | "uses_more_cpu", path: string[], threads: number }} Cause
 * @typedef {{ threads: number, repeats: number, wall: number, wall_range: number[], speedup: number | null,
 *   utilization: number, losses: Record<string, number>, causes: Cause[] }} SpeedupRun
 * @typedef {{ has_baseline: boolean, runs: SpeedupRun[], headlines: string[], notes: string[],
 *   losses: { name: string, title: string, meaning: string }[], short_names: ShortNames }} Speedup
 */

/**
 * @typedef {{ name: string, pid: number, tid: number, running: number, runnable: number, blocked: number,
 *   blocked_on: Record<string, number>, unaccounted: number, share: number, parallelism: number }} Thread
 * @typedef {{ wall: number, run: string | null, rows: Thread[], left_out: number, headline: string,
 *   notes: string[] }} Threads
 */

/**
 * @typedef {{ start: string, duration: number, pid: number, tid: number }} Occurrence
 * @typedef {Occurrence & { name: string, thread: string, state: string, reason: string | null, estimated: boolean,
 *   count: number, every: number | null, occurrences: Occurrence[] }} Stall
 * @typedef {{ rows: Stall[], routine: number, headline: string, short_names: ShortNames, notes: string[] }} Stalls
 * @typedef {{ pid: number, tid: number, thread: string, comm: string, running: number[], waiting: number[],
 *   samples: number[] }} Track
 * @typedef {{ functions: Func[], boxes: number[][], condensed: boolean }} Chart
 * @typedef {{ first_second: number, counts: number[][] }} Heat
 * @typedef {Span & { whole: Span, recording: string | null, labels: string, columns: number, reasons: string[],
 *   threads: Track[], left_out: number, tid: number | null, chart: Chart | null, heat: Heat | null }} Tracks
 */

/**
 * @typedef {{ name: string, calling: string | null, verdict: Verdict, shape: "step" | "drift", time: string,
 *   labels: Record<string, string>, before: number, after: number, cores: number, mended: string | null,
 *   at_that_time: string, sources: string[], compares_shares: boolean, command: string }} Change
 * @typedef {{ name: string, times: string[], shares: number[] }} ShareSeries
 * @typedef {{ step: number, rows: Change[], recent: Change[], series: ShareSeries[], left_out: number,
 *   headline: string, remarks: string[], short_names: ShortNames, notes: string[] }} Changes
 * @typedef {Span & { service: string | null, filter: string | null, what: string, kill: boolean }} Deploy
 */

/**
 * @typedef {{ name: string, program?: string, verdict?: string, mostly?: string } & Partial<Record<"grew" | "total" | "peak" |
 *   "anonymous" | "file" | "shared" | "swapped" | "kills" | "before" | "after" | "delta" | "peak_before" | "peak_after",
 *   number>>} ResidentRow Of one source, or of two.
 * @typedef {{ headline: string, by: string, rows: ResidentRow[], left_out: number, sources?: string[] | null,
 *   lead: string[], notes: string[] }} Resident
 */

export {};
