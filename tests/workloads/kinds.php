<?php
// Calls `burn` from each kind of frame. A comment with `=>` has the stack that must lead there,
// with `@` for this file.

namespace Shop;

function burn() {
    $microseconds = fn($usage) => $usage["ru_utime.tv_sec"] * 1e6 + $usage["ru_utime.tv_usec"];
    for ($end = $microseconds(getrusage()) + 80000; $microseconds(getrusage()) < $end;) {
        for ($round = 0; $round < 50000; $round++);
    }
}

class Cart {
    static function open() { burn(); }
    function total() { array_map(function () { burn(); }, [1]); }
    function größe() { burn(); }
    function rows() { burn(); yield 1; }
    function __call($name, $arguments) { burn(); }
    function __destruct() { burn(); }

    function pause() {
        usleep(300000); // blocks
    }
}

function resumed() { burn(); }

$cart = new Cart;
Cart::open(); // => <main> @;Shop\Cart::open @
$cart->total(); // => <main> @;Shop\Cart::total @;array_map (builtin);Shop\Cart::{closure:16} @
$cart->größe(); // => <main> @;Shop\Cart::größe @
foreach ($cart->rows() as $row); // => <main> @;Shop\Cart::rows @
$cart->missing(); // => <main> @;Shop\Cart::__call @
(new class { function run() { burn(); } })->run(); // => <main> @;class@anonymous::run @
(new \Fiber(resumed(...)))->start(); // => Shop\resumed @
$cart->pause();
unset($cart); // => <main> @;Shop\Cart::__destruct @
// Names are read after their samples, which the process must outlast.
sleep(1);
