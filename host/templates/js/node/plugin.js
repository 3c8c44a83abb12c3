import shell from "harnest:plugin/shell@1.1.0";
import { serve } from "./harnest.js";

export const { about, nodeApi } = serve({
  name: "my-plugin",
  kind: "node",
  version: "0.1.0",
  summary: "Lists the workspace's files",
  needs: ["shell"],
  place: ["start"],
  settings: { limit: { default: 20, about: "How many files to list.", tune: [5, 100] } },

  configure({ limit }) {
    if (!(Number.isInteger(limit) && limit >= 0)) throw "`limit` must be a whole number, 0 or more";
  },

  run({ limit }, input, feeders) {
    return { text: shell.exec(`ls | head -n ${limit}`, null).stdout };
  },
});
