# For MILLISECONDS, `outer` has an extension in C call `inner`.

use strict;
use List::Util "first";

sub inner {
    my $rounds = shift;
    1 while --$rounds > 0;
    return 0;
}

sub outer {
    return first { inner($_) } 5000, 5000 + int rand 5000;
}

outer() while (times)[0] < $ARGV[0] / 1000;
