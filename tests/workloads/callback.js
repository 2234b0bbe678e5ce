// For MILLISECONDS, `outer` calls a builtin, which calls `inner`.

function inner(key, value) {
  let sum = 0;
  for (let at = 0; at < 20000; at++) sum = (sum * 31 + at) % 1000003;
  return sum > 0 ? value : key;
}

function outer() {
  return JSON.parse("[1, 2, 3]", inner);
}

const end = Date.now() + Number(process.argv[2]);
while (Date.now() < end) outer();
