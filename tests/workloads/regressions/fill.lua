for i = 1, 400 do
    redis.call('hset', 'profile', 'field:' .. i, i)
    redis.call('zadd', 'scores', i * 1.5, 'player:' .. i)
    redis.call('set', 'page:' .. i, string.rep('x', 200))
end
