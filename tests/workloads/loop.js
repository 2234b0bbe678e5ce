// As loop.c: MILLISECONDS, STALL and EVERY. It prints how long each stall took.

const [length, stall, every] = process.argv.slice(2).map(Number);

function handleRequest() {
  let text = "";
  for (const end = performance.now() + 2; performance.now() < end; ) text = JSON.stringify({ text: text.length });
}

function rebuildIndex() {
  const start = performance.now();
  let rows = [];
  while (performance.now() < start + stall) {
    rows = Array.from({ length: 200 }, (_, at) => ({ key: (at * 7919 + rows.length) % 211 }));
    rows.sort((a, b) => a.key - b.key);
  }
  console.log(performance.now() - start);
}

setInterval(handleRequest, 10);
if (stall > 0) setInterval(rebuildIndex, every);
setTimeout(() => process.exit(), length);
