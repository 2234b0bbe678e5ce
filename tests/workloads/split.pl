# Spends 50%, 30% and 20% of MILLISECONDS in three chains of calls. With `wait`, it first reads a line.

use strict;

sub spin {
    my ($rounds, $total) = (shift, 0);
    $total = ($total + $total + 7) % 101 while --$rounds > 0; # hot
    return $total;
}

sub Cart::half {
    return spin(5 * $_[1]); # half
}

sub Cart::third {
    return spin(3 * $_[1]); # third
}

sub Cart::fifth {
    return spin(2 * $_[1]); # fifth
}

sub serve {
    my ($cart, $size) = @_;
    $cart->half($size);
    $cart->third($size);
    $cart->fifth($size);
}

sub main {
    if (grep { $_ eq "wait" } @ARGV) {
        syswrite STDOUT, "up\n";
        <STDIN>;
    }
    my $end = (times)[0] + $ARGV[0] / 1000;
    # A round of one length would fall in step with the timer.
    serve(bless({}, "Cart"), 1500 + int rand 3000) while (times)[0] < $end;
}

main();
