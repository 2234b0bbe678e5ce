# Calls `burn` from each kind of frame. A comment with `=>` has the stack that must lead there,
# with `@` for this file.

use strict;
use utf8;
use threads;

sub burn {
    my $end = (times)[0] + 0.09;
    while ((times)[0] < $end) {
        my $rounds = 5000;
        1 while --$rounds > 0;
    }
    return 0;
}

package Shop::Cart {
    sub total { for my $row (1) { if ($row) { my $own; main::burn() } } }
    sub größe { main::burn() }
    sub guarded { eval { main::burn() } }
    sub compiled { eval "main::burn(); 1" }
    sub ordered { my @rows = sort { main::burn() } 1, 2 }
    sub by_price { main::burn() }
    sub priced { my @rows = sort by_price 1, 2 }
    sub closure { my $own = shift; return sub { main::burn() + $own } }
    sub DESTROY { main::burn() }

    sub pause {
        select undef, undef, undef, 0.3; # blocks
    }
}

sub first { burn(); sleep 1 } # Its names go with its thread.

Shop::Cart->total; # => <main> @;Shop::Cart::total
Shop::Cart->größe; # => <main> @;Shop::Cart::größe
Shop::Cart->guarded; # => <main> @;Shop::Cart::guarded
Shop::Cart->compiled; # => <main> @;Shop::Cart::compiled;<eval>
Shop::Cart->ordered; # => <main> @;Shop::Cart::ordered;<sort> @
Shop::Cart->priced; # => <main> @;Shop::Cart::priced;Shop::Cart::by_price
Shop::Cart::closure(1)->(); # => <main> @;Shop::Cart::__ANON__[kinds.pl:25]
{ my $cart = bless {}, "Shop::Cart" } # => <main> @;Shop::Cart::DESTROY
threads->create(\&first)->join; # => main::first
Shop::Cart->pause;
# Names are read after their samples, which the process must outlast.
sleep 1;
