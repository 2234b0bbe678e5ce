// Spends 50%, 30% and 20% of MILLISECONDS in three chains of calls. With `wait`, it first reads a line.

function spin(rounds) {
  let total = 0;
  for (let at = 0; at < rounds; at++) total = (total * 31 + at) % 1000003; // hot
  return total;
}

function half() {
  return spin(5000); // half
}

function third() {
  return spin(3000); // third
}

function fifth() {
  return spin(2000); // fifth
}

function serve() {
  return half() + third() + fifth();
}

function main() {
  if (process.argv.includes("wait")) {
    console.log("up");
    require("node:fs").readSync(0, Buffer.alloc(1));
  }
  const end = Date.now() + Number(process.argv[2]);
  let [sum, rounds] = [0, 0];
  for (; Date.now() < end; rounds++) sum += serve();
  console.log(rounds);
  return sum;
}

main();
