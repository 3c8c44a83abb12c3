// Joins the exports of several projects, so that the checks build one component for them all.

export function join(...parts) {
  const described = (part) => JSON.parse(part.about.describe());
  const owner = (name) => parts.find((part) => described(part).some((plugin) => plugin.name === name));
  const call = (api, key) => (name, ...rest) => owner(name)[api][key](name, ...rest);
  const of = (api, ...keys) => Object.fromEntries(keys.map((key) => [key, call(api, key)]));
  return {
    about: { describe: () => JSON.stringify(parts.flatMap(described)), ...of("about", "configure") },
    nodeApi: of("nodeApi", "run"),
    extractorApi: of("extractorApi", "extract"),
    moveApi: of("moveApi", "propose"),
    policyApi: of("policyApi", "decide"),
    middlewareApi: of("middlewareApi", "beforeCall", "afterReply"),
  };
}
