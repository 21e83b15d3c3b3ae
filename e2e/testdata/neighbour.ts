// Another extension in the same pi. It lets a test emit bus events, see loop:fire, and reload.

import type { ExtensionAPI } from "@mariozechner/pi-coding-agent";

export default function neighbour(pi: ExtensionAPI): void {
  let echo = "";
  let stop = () => {};
  pi.on("session_start", (_event, ctx) => {
    stop();
    stop = pi.events.on("loop:fire", (payload) => ctx.ui.notify(`heard loop:fire ${JSON.stringify(payload)}`));
  });
  pi.on("session_shutdown", () => stop());
  pi.on("agent_end", () => {
    if (echo) pi.events.emit(echo, {});
  });
  pi.registerCommand("emit", {
    handler: async (args) => {
      const [name = "", ...payload] = args.split(" ");
      pi.events.emit(name, JSON.parse(payload.join(" ") || "null"));
    },
  });
  pi.registerCommand("ask", {
    handler: async (args, ctx) => {
      const [name = "", ...payload] = args.split(" ");
      const reply = await new Promise((resolve) => {
        pi.events.on(`${name}:reply:r1`, resolve);
        pi.events.emit(name, { requestId: "r1", ...JSON.parse(payload.join(" ") || "{}") });
      });
      ctx.ui.notify(JSON.stringify(reply));
    },
  });
  pi.registerCommand("echo", {
    handler: async (name) => {
      echo = name;
    },
  });
  pi.registerTool({
    name: "neighbourly",
    label: "neighbourly",
    description: "Another extension's tool.",
    parameters: { type: "object", properties: {} },
    execute: async () => ({ content: [{ type: "text", text: "hello" }], details: {} }),
  });
  // These two go through the real pi-subagents package, whose folder is their first argument.
  pi.registerCommand("work", {
    handler: async (dir, ctx) => {
      const { snapshotBackgroundWork } = await import(`${dir}/bundle/background-work.js`);
      ctx.ui.notify(JSON.stringify(snapshotBackgroundWork([ctx.sessionManager.getSessionId()])));
    },
  });
  pi.registerCommand("ceiling", {
    handler: async (dir, ctx) => {
      const { registerSubagentCapabilityCeiling } = await import(`${dir}/bundle/capability-ceiling.js`);
      const sessionId = ctx.sessionManager.getSessionId();
      registerSubagentCapabilityCeiling({ sessionId, source: "test", ceiling: { allowedTools: ["read", "grep"] } });
    },
  });
  pi.registerCommand("again", { handler: (_args, ctx) => ctx.reload() });
}
