# Calls `burn` from each kind of frame. A comment with `=>` has the stack that must lead there,
# with `@` for this file.

def burn
  finish = Process.clock_gettime(Process::CLOCK_THREAD_CPUTIME_ID) + 0.08
  while Process.clock_gettime(Process::CLOCK_THREAD_CPUTIME_ID) < finish
    rounds = 5000
    nil while (rounds -= 1) > 0
  end
end

module Shop
  module Priced
    def price = burn
  end

  class Cart
    include Priced
    @owner = "Secret"

    def self.open = burn
    def total = { one: 1 }.each_pair { burn }
    def größe = burn
    def a_method_whose_name_is_too_long_to_lie_in_a_small_object = burn

    def parse
      "text" =~ /ex/
      burn
    end

    def retried
      raise "once"
    rescue RuntimeError
      burn
    end

    def pause
      sleep 0.3 # blocks
    end
  end
end

Apple, Pear = Array.new(2) { Class.new { def weigh = burn } }
cart = Shop::Cart.new

Shop::Cart.open # => <main> @;Shop::Cart.open @
cart.price # => <main> @;Shop::Priced#price @
cart.total # => <main> @;Shop::Cart#total @;Hash#each_pair (builtin);block in total @
cart.größe # => <main> @;Shop::Cart#größe @
cart.parse # => <main> @;Shop::Cart#parse @
cart.retried # => <main> @;Shop::Cart#retried @;rescue in retried @
Apple.new.weigh # => <main> @;Apple#weigh @
Pear.new.weigh # => <main> @;Pear#weigh @
sleep 0.5 # Until the samples so far have their names.
GC.compact
# => <main> @;Shop::Cart#a_method_whose_name_is_too_long_to_lie_in_a_small_object @
cart.a_method_whose_name_is_too_long_to_lie_in_a_small_object

def first = burn
def second = burn
def resumed = burn
def forked = burn

threads = [Thread.new { first }] # => block in <main> @;Object#first @
threads << Thread.new { second } # => block in <main> @;Object#second @
threads.each(&:join)
Fiber.new { resumed }.resume # => block in <main> @;Object#resumed @
# => <main> @;Kernel#fork (builtin);block in <main> @;Object#forked @
child = fork { forked; sleep 1 }
cart.pause
# Names are read after their samples, which the process must outlast.
sleep 0.7
Process.wait(child)
