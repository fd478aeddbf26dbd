// The changes that the canvas and the panel both offer: add, connect, disconnect and remove.

import { chooseEnds } from "./connecting.js";
import { chooseComponent } from "./palette.js";

export function editsOf(draft, { select, canvas }) {
  async function apply(operation) {
    await draft.settled();
    await draft.apply([operation]);
  }

  return {
    async add(parent) {
      const type = await chooseComponent(draft.view.format);
      if (!type) return;
      await apply({ op: "add", type, parent, position: canvas().freePosition(parent) });
      select(draft.view.added.at(-1));
    },

    async connect(known) {
      await draft.settled();
      await chooseEnds(draft.view, known, (ends) => apply({ op: "connect", ...ends }));
    },

    disconnect: ({ source, output, target, field }) =>
      apply({ op: "disconnect", source, output, target, field }),

    async remove(node) {
      await apply({ op: "remove", node });
      select(null);
    },
  };
}
