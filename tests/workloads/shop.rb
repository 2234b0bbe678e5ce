# Sends requests to the application of shop.ru without a server, until it is stopped.

require "rack"

application, = Rack::Builder.parse_file(File.join(__dir__, "shop.ru"))
client = Rack::MockRequest.new(application)
$stdout.syswrite("up\n")
1.step { |page| client.get("/orders?page=#{page}") }
