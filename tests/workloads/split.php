<?php
// Spends 50%, 30% and 20% of MILLISECONDS in three chains of calls. With `wait`, it first reads a line.

function spin($rounds) {
    $total = 0;
    while (--$rounds > 0) $total = ($total + $total + 7) % 101; // hot
    return $total;
}

class Cart {
    function half($size) {
        return spin(5 * $size); // half
    }

    function third($size) {
        return spin(3 * $size); // third
    }

    function fifth($size) {
        return spin(2 * $size); // fifth
    }
}

function serve($cart, $size) {
    return $cart->half($size) + $cart->third($size) + $cart->fifth($size);
}

function milliseconds() {
    $usage = getrusage();
    return $usage["ru_utime.tv_sec"] * 1000 + $usage["ru_utime.tv_usec"] / 1000;
}

function main($arguments) {
    if (in_array("wait", $arguments)) {
        echo "up\n";
        fgets(STDIN);
    }
    $end = milliseconds() + $arguments[1];
    // A round of one length would fall in step with the timer.
    while (milliseconds() < $end) serve(new Cart, mt_rand(3000, 9000));
}

main($argv);
