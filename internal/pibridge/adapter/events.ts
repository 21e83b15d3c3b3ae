// Passes on the events that some loop listens for, from pi's lifecycle and from its extension bus.

import type { ExtensionAPI } from "@mariozechner/pi-coding-agent";
import type { Notices } from "./protocol.ts";

const maxPayloadChars = 1_000_000;
const maxEarly = 100;

export class Events {
  private names = new Set<string>();
  private readonly subscriptions = new Map<string, () => void>();
  /** Events from before the binary has said which it wants. */
  private early: [string, unknown][] | undefined = [];
  private emitting: unknown;

  constructor(
    private readonly pi: ExtensionAPI,
    private readonly forward: (event: Notices["event"]) => void,
  ) {
    this.watch(["loop:fire"]);
  }

  watch(names: string[]): void {
    this.names = new Set(names);
    for (const [name, unsubscribe] of this.subscriptions) {
      if (this.names.has(name)) continue;
      unsubscribe();
      this.subscriptions.delete(name);
    }
    for (const name of this.names) {
      if (this.subscriptions.has(name)) continue;
      const unsubscribe = this.pi.events.on(name, (payload) => {
        if (payload === undefined || payload !== this.emitting) this.raise(name, payload, false);
      });
      this.subscriptions.set(name, unsubscribe);
    }
  }

  emit(name: string, payload: unknown): void {
    this.emitting = payload;
    this.pi.events.emit(name, payload);
  }

  raise(name: string, payload: unknown, fromLoop: boolean): void {
    if (this.early) {
      if (!fromLoop && this.early.length < maxEarly) this.early.push([name, payload]);
    } else if (this.names.has(name)) {
      this.forward({ name, text: serialize(payload), fromLoop });
    }
  }

  flush(): void {
    const early = this.early ?? [];
    this.early = undefined;
    for (const [name, payload] of early) this.raise(name, payload, false);
  }
}

/** A payload that is circular or huge keeps its plain top-level fields, which is what filters mostly look at. */
function serialize(payload: unknown): string {
  try {
    const whole = JSON.stringify(payload) ?? "null";
    if (whole.length <= maxPayloadChars) return whole;
  } catch {}
  const fields = typeof payload === "object" && payload ? Object.entries(payload) : [["value", String(payload)]];
  const plain = fields.slice(0, 100).filter(([, value]) => ["string", "number", "boolean"].includes(typeof value));
  const short = plain.map(([key, value]) => [key, typeof value === "string" ? value.slice(0, 4000) : value]);
  return JSON.stringify({ ...Object.fromEntries(short), truncated: true });
}
