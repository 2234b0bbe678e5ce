// Compiles a small module for each line of input, with the copy of TypeScript that it is given.

globalThis.waste = 0;
const typescript = require(process.argv[2]);

const part = (number) => `
export class Basket${number}<Item extends { price: number }> {
  private readonly items: Item[] = [];
  constructor(public owner: string, private limit = ${number}) {}
  add(item: Item): boolean { return this.items.length < this.limit && this.items.push(item) > 0; }
  async total(rate?: () => Promise<number>): Promise<number> {
    return this.items.reduce((sum, { price }) => sum + price, 0) * ((await rate?.()) ?? 1);
  }
}`;
const source = [1, 2, 3].map(part).join("\n");

function compile() {
  typescript.transpileModule(source, { compilerOptions: { target: "es2017", module: "commonjs" } });
}

require("node:readline").createInterface({ input: process.stdin }).on("line", compile);
