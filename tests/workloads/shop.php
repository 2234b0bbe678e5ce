<?php
// A page that lists orders with Twig, in a few milliseconds.

require "Twig/autoload.php";

function order_row($order) {
    $words = array_map(fn($word) => ucfirst($word), explode(" ", $order["customer"]));
    return sprintf("%d: %s %s", $order["number"], implode(" ", $words), number_format($order["cents"] / 100, 2));
}

$page = '<ul>{% for order in orders %}<li class="{{ cycle(["odd", "even"], loop.index0) }}">{{ row(order) }}</li>{% endfor %}</ul>';
$twig = new Twig\Environment(new Twig\Loader\ArrayLoader(["orders" => $page]));
$twig->addFunction(new Twig\TwigFunction("row", "order_row"));
$order = fn($number) => ["number" => $number, "customer" => "a and b $number", "cents" => mt_rand(1, 99999)];
echo $twig->render("orders", ["orders" => array_map($order, range(1, mt_rand(500, 1500)))]);
