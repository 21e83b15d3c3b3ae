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
  pi.registerCommand("echo", {
    handler: async (name) => {
      echo = name;
    },
  });
  pi.registerCommand("again", { handler: (_args, ctx) => ctx.reload() });
}
