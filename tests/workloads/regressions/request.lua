for i = 1, 400 do
    redis.call('hget', 'profile', 'field:' .. i)
    redis.call('get', 'page:' .. i)
    redis.call('incr', 'views:' .. i)
    redis.call('rpush', 'queue', i)
    redis.call('lpop', 'queue')
    if i % 4 == 0 then redis.call('zcount', 'scores', i, i + 5) end
end
