// Turns plain objects into the exports of wit/plugin.wit. Where the WIT has JSON text, a plugin gets and gives values.
//
// A plugin is its description (name, kind, summary, needs, settings), an optional `configure(settings)`, and one of:
//   run(settings, input, feeders)                       -> { text, verdict?, quality?, picked?, data? }
//   extract(settings, run, previous)                    -> { [signal]: number }
//   propose(settings, { spec, evidence, catalog }, state) -> [{ spec, reason }]
//   decide(settings, input, run, state)                 -> { retry, feedback?, overrides?, handoff? }
// Middleware has either of these, or both:
//   beforeCall(settings, view, state)                   -> [{ do, ... }], or it yields each edit
//   afterReply(settings, view, reply, state)            -> an answer, or nothing to let the reply pass
// Each of the view's items has its `index`, by which an edit and the host's `conversation.text` name it.
// `state` is an object whose contents are there again at the next call. To fail, throw.

import log from "harnest:plugin/log@1.1.0";

const { parse, stringify } = JSON;
const trial = (input) => ({ ...input, overrides: parse(input.overrides), task: parse(input.task) });

function viewOf(text) {
  const view = parse(text);
  view.items.forEach((item, index) => (item.index = index));
  return view;
}

export function serve(...plugins) {
  // Only a thrown string becomes the call's error; anything else would be a trap with no message.
  const exported = (call) => (name, settings, ...rest) => {
    try {
      return call(plugins.find((plugin) => plugin.name === name), parse(settings), ...rest);
    } catch (error) {
      if (error?.stack) log.write(`${error}\n${error.stack}`);
      throw String(error);
    }
  };

  const configure = exported((plugin, settings) =>
    stringify({ reads_replies: Boolean(plugin.afterReply), ...plugin.configure?.(settings) }),
  );
  const run = exported((plugin, settings, input, feeders) => {
    const fed = feeders.map((feeder) => ({ ...feeder, data: parse(feeder.data) }));
    const { text = "", verdict = null, quality = null, picked = null, data = {} } = plugin.run(settings, trial(input), fed);
    return { text: String(text), verdict, quality, picked, data: stringify(data) };
  });
  const extract = exported((plugin, settings, run, previous) => {
    const signals = plugin.extract(settings, parse(run), parse(previous ?? "null"));
    return Object.entries(signals).map(([name, value]) => ({ name, value: Number(value) }));
  });
  const propose = exported((plugin, settings, spec, evidence, catalog, stored) => {
    const state = parse(stored) ?? {};
    const subject = { spec: parse(spec), evidence: parse(evidence), catalog: parse(catalog) };
    const written = ({ spec, reason }) => ({ spec: stringify(spec), reason: String(reason) });
    return { candidates: plugin.propose(settings, subject, state).map(written), state: stringify(state) };
  });
  const decide = exported((plugin, settings, input, run, stored) => {
    const state = parse(stored) ?? {};
    const { retry, feedback = "", overrides = {}, handoff } = plugin.decide(settings, trial(input), parse(run), state);
    return {
      next: retry ? { feedback: String(feedback), overrides: stringify(overrides) } : null,
      handoff: handoff === undefined ? null : stringify(handoff),
      state: stringify(state),
    };
  });
  const beforeCall = exported((plugin, settings, view, stored) => {
    const state = parse(stored) ?? {};
    const edits = [...(plugin.beforeCall?.(settings, viewOf(view), state) ?? [])];
    return { edits: stringify(edits), state: stringify(state) };
  });
  const afterReply = exported((plugin, settings, view, reply, stored) => {
    const state = parse(stored) ?? {};
    const answer = plugin.afterReply?.(settings, viewOf(view), parse(reply), state) ?? null;
    if (answer !== null && typeof answer !== "string") throw "`afterReply` must return text or nothing";
    return { answer, state: stringify(state) };
  });

  return {
    about: { describe: () => stringify(plugins), configure },
    nodeApi: { run },
    extractorApi: { extract },
    moveApi: { propose },
    policyApi: { decide },
    middlewareApi: { beforeCall, afterReply },
  };
}
