# Spends 50%, 30% and 20% of MILLISECONDS in three chains of calls. With `wait`, it first reads a line.

def spin(rounds)
  total = 0
  total = (total + total + 7) % 101 while (rounds -= 1) > 0 # hot
  total
end

class Cart
  def half(size)
    spin(5 * size) # half
  end

  def third(size)
    spin(3 * size) # third
  end

  def fifth(size)
    spin(2 * size) # fifth
  end
end

def serve(cart, size)
  cart.half(size)
  cart.third(size)
  cart.fifth(size)
end

def now = Process.clock_gettime(Process::CLOCK_PROCESS_CPUTIME_ID)

def main
  if ARGV.include?("wait")
    $stdout.syswrite("up\n")
    $stdin.gets
  end
  finish = now + ARGV[0].to_i / 1000.0
  # A round of one length would fall in step with the timer.
  serve(Cart.new, 1000 + rand(2000)) while now < finish
end

main
