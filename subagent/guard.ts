// Loaded into each pi child. After a response, it holds pi until the parent has counted it and agreed to go on.
// Reading the child's output and killing it would not be enough: the next request could be out by then.

import { readFileSync } from "node:fs";
import type { ExtensionAPI } from "@mariozechner/pi-coding-agent";

export default function guard(pi: ExtensionAPI): void {
  const { PI_LOOP_PERMIT: permit = "", PI_LOOP_TOOLS: tools = "*" } = process.env;
  let responses = 0;

  const accepted = (): number => {
    try {
      return Number(readFileSync(permit, "utf8"));
    } catch {
      return 0;
    }
  };
  // A parent that does not agree ends this process.
  const permission = async (): Promise<undefined> => {
    while (accepted() < responses) await new Promise((resolve) => setTimeout(resolve, 2));
  };

  pi.on("message_end", (event) => {
    if (event.message.role === "assistant") responses++;
  });
  pi.on("context", permission);
  pi.on("session_before_compact", permission);
  pi.on("tool_call", async ({ toolName }) => {
    await permission();
    // pi's --tools leaves MCP tools within reach.
    if (tools === "*" || tools.split(",").includes(toolName)) return undefined;
    return { block: true, reason: `${toolName} is not allowed in this run.` };
  });
}
