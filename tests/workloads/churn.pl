# For MILLISECONDS, makes subs, runs each briefly, and frees it. `made_N` only ever calls `mark_K`
# with K = N % 7. Secrets take the place of what is freed.

eval "sub mark_$_ { my \$rounds = shift; 1 while --\$rounds > 0 }" for 0 .. 6;

my $number = 1000000;
while ((times)[0] < $ARGV[0] / 1000) {
    $number++;
    # Some run for long enough to have their names read.
    my ($mark, $rounds) = ($number % 7, $number % 64 ? 4000 : 400000);
    eval qq(\n#line 1 "file_$number.pl"\nsub made_$number { mark_$mark($rounds) } 1) or die;
    &{"made_$number"}();
    delete $main::{"made_$number"};
    my %secrets = map { substr("SECRET${number}xxx", 0, 12 + $_ % 4), "SECRET$number" } 0 .. 19;
}
