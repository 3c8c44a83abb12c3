import conversation from "harnest:plugin/conversation@1.1.0";
import { serve } from "./harnest.js";

export const { about, middlewareApi } = serve({
  name: "my-plugin",
  kind: "middleware",
  version: "0.1.0",
  summary: "Leaves log lines out of results",
  aims_at_cost: true,
  settings: { prefix: { default: "INFO", about: "Lines that start with this are left out.", tune: ["DEBUG"] } },

  configure({ prefix }) {
    if (typeof prefix !== "string") throw "`prefix` must be text";
  },

  *beforeCall({ prefix }, view, state) {
    // Edits stick, and to edit an older result would break the provider's cache.
    for (const item of view.items.filter((item) => item.kind === "result" && item.step === view.step)) {
      const lines = conversation.text(item.index).split("\n");
      const kept = lines.filter((line) => !line.startsWith(prefix));
      const cut = lines.length - kept.length;
      if (cut) yield { do: "replace", item: item.index, text: [...kept, `[${cut} lines left out]`].join("\n") };
    }
  },
});
