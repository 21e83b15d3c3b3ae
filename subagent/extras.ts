// Loaded into a pi child whose job has a system prompt or MCP servers, or is sealed. Tool calls go to the parent's relay.

import { readFileSync } from "node:fs";
import { type IncomingMessage, request } from "node:http";
import { text } from "node:stream/consumers";
import type { ExtensionAPI } from "@mariozechner/pi-coding-agent";

type Tool = { name: string; description: string; parameters: object; url: string; remoteName: string };
type Extras = { system: string; token: string; tools?: Tool[] };
type Content = { type: "text"; text: string } | { type: "image"; data: string; mimeType: string };
type Block = Content | { type: "resource"; resource: { uri: string; text?: string } } | { type: "audio" };
type Result = { content?: Block[]; structuredContent?: unknown; isError?: boolean };

const longestText = 50_000;

// fetch would do, but pi gives it a proxy and a time limit.
async function call(tool: Tool, token: string, input: unknown, signal?: AbortSignal): Promise<Result> {
  const headers = {
    Authorization: `Bearer ${token}`,
    "Content-Type": "application/json",
    Accept: "application/json, text/event-stream",
  };
  const params = { name: tool.remoteName, arguments: input };
  const response = await new Promise<IncomingMessage>((resolve, reject) => {
    request(tool.url, { method: "POST", headers, signal, agent: false }, resolve)
      .on("error", reject)
      .end(JSON.stringify({ jsonrpc: "2.0", id: 1, method: "tools/call", params }));
  });
  const body = await text(response);
  const data = body.split("\n").findLast((line) => line.startsWith("data: "));
  const answer: { result?: Result; error?: { message: string } } = data ? JSON.parse(data.slice(6)) : {};
  if (!answer.result) throw new Error(answer.error?.message ?? body);
  return answer.result;
}

function say(words: string): Content {
  const lost = words.length - longestText;
  return { type: "text", text: lost > 0 ? `${words.slice(0, longestText)}\n[${lost} characters left out]` : words };
}

function convert(block: Block): Content {
  switch (block.type) {
    case "text":
      return say(block.text);
    case "image":
      return { type: "image", data: block.data, mimeType: block.mimeType };
    case "resource":
      return say(block.resource.text ?? `[binary resource ${block.resource.uri}]`);
    case "audio":
      return say("[audio]");
    default:
      return say(JSON.stringify(block));
  }
}

export default function extras(pi: ExtensionAPI): void {
  const { system, token, tools = [] }: Extras = JSON.parse(readFileSync(process.env.PI_LOOP_EXTRAS ?? "", "utf8"));

  // A pi without MCP would refuse this option.
  pi.registerFlag("no-mcp", { type: "boolean" });
  // --append-system-prompt would take the place of the user's APPEND_SYSTEM.md.
  if (system) pi.on("before_agent_start", (event) => ({ systemPrompt: `${event.systemPrompt}\n\n${system}` }));

  for (const tool of tools) {
    pi.registerTool({
      name: tool.name,
      label: tool.name,
      description: tool.description,
      parameters: { properties: {}, ...tool.parameters },
      async execute(_id, input, signal) {
        const result = await call(tool, token, input, signal);
        const content = result.content?.length
          ? result.content.map(convert)
          : [say(JSON.stringify(result.structuredContent ?? {}))];
        if (result.isError) throw new Error(content.map((part) => (part.type === "text" ? part.text : "")).join("\n"));
        return { content, details: {} };
      },
    });
  }
}
