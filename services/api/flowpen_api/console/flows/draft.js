// A flow with its unsaved changes. They are a list of operations, which the server applies to the
// file in its own format, so the console never rewrites what it does not understand.

import { api, path } from "../lib/api.js";
import { unsaved } from "./unsaved.js";

/** Fires "change", whose `detail` is the `source` that made the change, if it had one. */
export class Draft extends EventTarget {
  /** The forms that hold something which could not be applied. */
  refusedForms = new Set();
  #steps = [];
  #undone = [];
  #queue = Promise.resolve();

  static async open(id) {
    return new Draft(await api.get(path`/flows/${id}/graph`));
  }

  constructor(view) {
    super();
    this.id = view.flow_id;
    this.view = view;
  }

  get isChanged() {
    return this.#steps.length > 0;
  }

  get canRedo() {
    return this.#undone.length > 0;
  }

  takes(operation) {
    return this.view.operations.includes(operation);
  }

  node(id) {
    return this.view.nodes.find((node) => node.id === id);
  }

  /** One step for undo. It replaces the last step if that has the same `source`, as a form has. */
  apply(operations, source) {
    return this.#inTurn(async () => {
      const isSame = source && this.#steps.at(-1)?.source === source;
      const steps = [...(isSame ? this.#steps.slice(0, -1) : this.#steps), { operations, source }];
      const view = await this.#viewAfter(steps);
      this.#undone = [];
      this.#become(view, steps, source);
    });
  }

  undo() {
    return this.#inTurn(async () => {
      if (!this.isChanged) return;
      const steps = this.#steps.slice(0, -1);
      const view = await this.#viewAfter(steps);
      this.#undone.push(this.#steps.at(-1));
      this.#become(view, steps);
    });
  }

  redo() {
    return this.#inTurn(async () => {
      if (!this.canRedo) return;
      const steps = [...this.#steps, this.#undone.at(-1)];
      const view = await this.#viewAfter(steps);
      this.#undone.pop();
      this.#become(view, steps);
    });
  }

  /** Asks again what the flow lacks. */
  recheck() {
    return this.#inTurn(async () => this.#become(await this.#viewAfter(this.#steps), this.#steps));
  }

  async isBehind() {
    return (await this.#viewAfter([])).version !== this.view.version;
  }

  /** Puts the changes on top of the version that someone else has saved meanwhile. */
  rebase() {
    return this.#inTurn(async () => {
      const { version } = await this.#viewAfter([]);
      const view = await this.#send(this.#steps, { dry_run: true, base_version: version });
      this.#become(view, this.#steps);
    });
  }

  discard() {
    return this.#inTurn(async () => {
      this.#undone = [];
      this.#become(await this.#viewAfter([]), []);
    });
  }

  /** Takes up the steps of an earlier visit, each a list of operations. */
  async resume(earlier) {
    const steps = earlier.map((operations) => ({ operations }));
    this.#become(await this.#send(steps, { dry_run: true }), steps);
  }

  save(options) {
    return this.#inTurn(async () => {
      if (!this.isChanged) return;
      this.#become(await this.#send(this.#steps, options), []);
      this.#undone = [];
    });
  }

  /** Resolves once all that was typed has been sent and answered. */
  settled() {
    this.dispatchEvent(new Event("flush"));
    return this.#queue;
  }

  #inTurn(work) {
    const done = this.#queue.then(work);
    this.#queue = done.catch(() => {});
    return done;
  }

  async #viewAfter(steps) {
    if (!steps.length) return api.get(path`/flows/${this.id}/graph`);
    try {
      return await this.#send(steps, { dry_run: true });
    } catch (error) {
      if (error.status === 409) this.dispatchEvent(new Event("conflict"));
      throw error;
    }
  }

  #send(steps, options) {
    const operations = withoutEarlierMoves(steps.flatMap((step) => step.operations));
    const batch = { base_version: this.view.version, operations, ...options };
    return api.post(path`/flows/${this.id}/edit`, batch);
  }

  #become(view, steps, source) {
    this.view = view;
    this.#steps = steps;
    const changes = { version: view.version, steps: steps.map((step) => step.operations) };
    if (steps.length) unsaved.keep(this.id, changes);
    else unsaved.forget(this.id);
    this.dispatchEvent(new CustomEvent("change", { detail: source }));
  }
}

/** A batch is limited in size, and tidying moves every node. */
function withoutEarlierMoves(operations) {
  const last = new Map(
    operations.filter(({ op }) => op === "move").map((move) => [move.node, move]),
  );
  return operations.filter((each) => each.op !== "move" || last.get(each.node) === each);
}
