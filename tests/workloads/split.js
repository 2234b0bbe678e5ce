// Spends 50%, 30% and 20% of MILLISECONDS in three chains of calls. With `wait`, it first reads a line.

function spin(rounds) {
  let total = 0;
  for (let at = 0; at < rounds; at++) total = (total * 31 + at) % 1000003; // hot
  return total;
}

function half(size) {
  return spin(5 * size); // half
}

function third(size) {
  return spin(3 * size); // third
}

function fifth(size) {
  return spin(2 * size); // fifth
}

function serve(size) {
  return half(size) + third(size) + fifth(size);
}

function main() {
  if (process.argv.includes("wait")) {
    console.log("up");
    require("node:fs").readSync(0, Buffer.alloc(1));
  }
  const end = Date.now() + Number(process.argv[2]);
  let [sum, rounds] = [0, 0];
  // A round of one length would fall in step with the timer.
  for (; Date.now() < end; rounds++) sum += serve(500 + (((rounds % 997) * 617) % 997));
  console.log(rounds);
  return sum;
}

main();
