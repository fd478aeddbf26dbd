// What a run's events add up to: its text, its steps and their tool calls.

import { api, path } from "../lib/api.js";
import { events } from "../lib/events.js";
import { throttled } from "../lib/throttle.js";

const FINAL = ["succeeded", "failed", "cancelled"];

export class RunRecord {
  text = "";
  /** Each time that a node ran or was skipped, in order. */
  steps = [];
  /** By node, its last step. */
  latest = new Map();
  /** By id, each tool call. */
  calls = new Map();
  /** What was logged outside any node. */
  logs = [];
  /**
   * Milliseconds of work so far. Events carry no time, but a node starts when another has ended, so
   * their order and their durations give it.
   */
  clock = 0;
  #open = new Map();
  #lastEvent = 0;

  constructor(run) {
    this.run = run;
  }

  get isOver() {
    return FINAL.includes(this.run.status);
  }

  /** Reads events until the run ends or pauses, and calls `show` as often as that is cheap. */
  async follow(signal, show) {
    const showing = throttled(() => show(this));
    showing.now();
    try {
      await this.#read(signal, showing.soon);
      // A server that is stopping ends the stream early.
      while (!this.isOver && this.run.status !== "paused") {
        await new Promise((done) => setTimeout(done, 1000));
        await this.#read(signal, showing.soon);
      }
    } catch (error) {
      if (!signal.aborted) throw error;
    } finally {
      showing.now();
    }
  }

  async resume(answer) {
    const body = { ...answer, resumes: this.run.resumes };
    this.run = await api.post(path`/runs/${this.run.id}/resume`, body);
  }

  cancel() {
    return api.post(path`/runs/${this.run.id}/cancel`);
  }

  async #read(signal, onEvent) {
    const route = path`/runs/${this.run.id}/events`;
    for await (const event of events(route, { after: this.#lastEvent, signal })) {
      this.#lastEvent = event.id;
      this.#take(event.name, event.data);
      onEvent();
    }
  }

  #take(name, data) {
    if (this.run.status === "queued") this.run.status = "running";
    switch (name) {
      case "token":
        this.text += data.text;
        break;
      case "node.started":
        this.#begin(data);
        break;
      case "node.finished":
        this.#end(data);
        break;
      case "log":
      case "thought":
        (this.latest.get(data.node) ?? this).logs.push(data.message ?? data.text);
        break;
      case "tool.started":
        this.calls.set(data.call, { ...data, status: "running", progress: [] });
        this.latest.get(data.node)?.calls.push(this.calls.get(data.call));
        break;
      case "tool.progress":
        this.calls.get(data.call)?.progress.push(data);
        break;
      case "tool.finished":
        Object.assign(this.calls.get(data.call) ?? {}, data);
        break;
      case "run.paused":
        // A run that has gone on since has its old pauses among its events.
        if (data.resumes >= this.run.resumes && !this.isOver) this.#pause(data);
        break;
      case "run.finished":
        this.#finish(data);
    }
  }

  #begin({ node, round = [] }) {
    const step = {
      node,
      round,
      status: "running",
      start: this.clock,
      elapsed_ms: 0,
      logs: [],
      calls: [],
    };
    this.steps.push(step);
    this.latest.set(node, step);
    this.#open.set(`${node} ${round}`, step);
    return step;
  }

  #end(data) {
    const key = `${data.node} ${data.round ?? []}`;
    const step = Object.assign(this.#open.get(key) ?? this.#begin(data), data);
    this.#open.delete(key);
    this.clock = Math.max(this.clock, step.start + step.elapsed_ms);
  }

  #pause({ pause, resumes }) {
    this.run = { ...this.run, status: "paused", pause, resumes };
    for (const step of this.#open.values()) step.status = "paused";
  }

  #finish(run) {
    this.run = run;
    this.text = run.text;
    for (const each of [...this.#open.values(), ...this.calls.values()]) {
      if (["running", "paused"].includes(each.status)) each.status = "cancelled";
    }
  }
}
