# A Rack application that lists orders as a page and as JSON.

require "erb"
require "json"
require "rack"

class Shop
  Order = Struct.new(:number, :customer, :cents)
  PAGE = ERB.new("<ul><% rows.each do |row| %><li><%= row %></li><% end %></ul>")

  def call(environment)
    page = Rack::Request.new(environment).params["page"].to_i
    rows = orders(page).sort_by(&:cents).map { |order| order_row(order) }
    [200, { "Content-Type" => "text/html" }, [PAGE.result(binding), JSON.generate(rows)]]
  end

  def orders(page) = Array.new(150 + rand(200)) { |at| Order.new(page + at, "A & B #{at}", rand(99_999)) }
  def price(cents) = format("%.2f", cents / 100.0).gsub(/(\d)(?=(\d{3})+\.)/, '\1,')
  def order_row(order) = "#{order.number}: #{Rack::Utils.escape_html(order.customer)} #{price(order.cents)}"
end

use Rack::ETag
use Rack::ContentLength
run Shop.new
