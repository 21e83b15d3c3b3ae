// Another extension that keeps the tasks, with the names and the reply shapes of pi-tasks. KEEPER=mute leaves out its
// events, so that it has only the tool.

import type { ExtensionAPI } from "@mariozechner/pi-coding-agent";

export default function keeper(pi: ExtensionAPI): void {
  pi.registerTool({
    name: "TaskCreate",
    label: "TaskCreate",
    description: "The keeper's own.",
    parameters: { type: "object", properties: {} },
    execute: async () => ({ content: [{ type: "text", text: "kept" }], details: {} }),
  });
  pi.registerCommand("tasks", { handler: async (_args, ctx) => ctx.ui.notify("the keeper's list") });
  const answers = { ping: {}, createMany: { ids: ["k7"] } };
  for (const [verb, answer] of Object.entries(process.env.KEEPER === "mute" ? {} : answers)) {
    pi.events.on(`tasks:rpc:${verb}`, (request) => {
      pi.events.emit(`tasks:rpc:${verb}:reply:${(request as { requestId: string }).requestId}`, answer);
    });
  }
}
