<?php
// For MILLISECONDS, `outer` has a function in C call `inner`.

function inner($rounds) {
    while (--$rounds > 0);
}

function outer() {
    return array_map("inner", [mt_rand(20000, 40000), 20000]);
}

do {
    outer();
    $usage = getrusage();
} while ($usage["ru_utime.tv_sec"] * 1000 + $usage["ru_utime.tv_usec"] / 1000 < $argv[1]);
