<?php
// One request, which makes a function and runs it briefly. `made_N` only ever calls `mark_K` with
// K = N % 7. Secrets take the place of what the last request has freed.

$number = mt_rand(1000000, 9999999);
for ($at = mt_rand(0, 20); $at > 0; $at--) $secrets[] = str_pad("SECRET$number", 12 + $at % 4, "x");
$mark = "mark_" . $number % 7;
// Some run for long enough to have their names read.
$rounds = $number % 64 == 0 ? 3000000 : 30000;
eval("function $mark(\$rounds) { while (--\$rounds > 0); } function made_$number() { $mark($rounds); }");
("made_$number")();
