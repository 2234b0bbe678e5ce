// For MILLISECONDS, makes functions, runs each briefly, and lets it go. `made_N` only ever calls
// `mark_K` with K = N % 7, so any other pair has a wrong name. Secrets take the place of what is freed.

const vm = require("node:vm");

const body = "let sum = 0; for (let at = 0; at < 3000; at++) sum = (sum * 31 + at) % 1000003; return sum;";
for (let k = 0; k < 7; k++) vm.runInThisContext(`function mark_${k}() { ${body} }`, "marks.js");

const end = Date.now() + Number(process.argv[2]);
let secrets = [];
for (let number = 1000000; Date.now() < end; number++) {
  const source = `(() => function made_${number}(rounds) { let sum = 0; while (rounds--) sum += mark_${number % 7}(); return sum; })`;
  const make = vm.runInThisContext(source, `file_${number}.js`);
  // Some run for long enough to be compiled.
  for (let closure = number % 16 === 0 ? 300 : 5; closure > 0; closure--) make()(4);
  secrets.push(Object.keys({ [`SECRET${number}`.slice(0, 12)]: 0, [`SECRET_${number}x`]: 0 }));
  if (number % 64 === 0) {
    secrets = [];
    globalThis.gc();
  }
}
