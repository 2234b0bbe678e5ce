# For MILLISECONDS, `outer` has the C library's sort call `inner`.

def inner(rounds)
  nil while (rounds -= 1) > 0
  0
end

def outer = [3, 1, 2].sort { inner(5000 + rand(5000)) }

outer while Process.clock_gettime(Process::CLOCK_PROCESS_CPUTIME_ID) < ARGV[0].to_i / 1000.0
