// As `doubt` in probe.py.

import { serve } from "./harnest.js";

export const { about, middlewareApi } = serve({
  name: "doubt",
  kind: "middleware",

  beforeCall(settings, view, state) {
    state.failed = (state.failed ?? 0) + Boolean(view.items.at(-1).failed);
    if (view.step === 0) return [{ do: "hide-tool", name: view.tools.at(-1).name }];
  },

  afterReply(settings, view, reply, state) {
    state.calls = (state.calls ?? 0) + reply.calls.length;
    if (!reply.done || state.asked) return;
    state.asked = true;
    return `${state.failed} of ${state.calls} failed. ${reply.text}?`;
  },
});
