# For MILLISECONDS, makes methods, runs each briefly, and frees it, while the heap is compacted.
# `made_N` only ever calls `mark_K` with K = N % 7. Secrets take the place of what is freed.

7.times { |k| eval "def mark_#{k}(rounds) = (nil while (rounds -= 1) > 0)" }

number = 1_000_000
while Process.clock_gettime(Process::CLOCK_PROCESS_CPUTIME_ID) < ARGV[0].to_i / 1000.0
  number += 1
  # Some run for long enough to have their names read.
  rounds = number % 64 == 0 ? 800_000 : 8000
  source = "def made_#{number} = mark_#{number % 7}(#{rounds})"
  Class.new { class_eval(source, "file_#{number}.rb") }.new.send("made_#{number}")
  secrets = Array.new(20) { |at| "SECRET#{number}".ljust(12 + at % 4, "x") }
  GC.start(full_mark: false) if number % 50 == 0
  GC.compact if number % 400 == 0
end
