// A stand-in for the command line of openloomi-memory. It logs each call beside itself.
const fs = require("node:fs");

const args = process.argv.slice(2);
fs.appendFileSync(`${__dirname}/calls`, `${JSON.stringify(args)}\n`);
const people = ["Email: ops@example.com.", "sal@example.com"];
const insights = [
  { id: "i1", groups: ["gmail"], title: "Please sign", people: ["Legal"], time: "2026-06-25T11:00:00Z" },
  { id: "i2", platform: "slack", description: "hello", createdAt: "2026-06-25T11:00:00Z" },
  { id: "i3", groups: ["telegram"], title: "Ping", people: ["Support"], created_at: "2026-06-25T11:00:00Z" },
];
const channel = args.find((arg) => arg.startsWith("--channel="))?.split("=")[1];
const answers = {
  "search-memory": {
    results: people
      .filter((line) => line.includes(args[1]))
      .map((preview) => ({ file: "people/ops.md", line: 2, preview })),
  },
  "list-insights": { items: insights.filter((item) => !channel || (item.groups?.[0] ?? item.platform) === channel) },
  "add-memory": { success: true },
};
console.log(JSON.stringify(process.env.MEMORY_DOWN ? { error: "Unauthorized" } : answers[args[0]]));
