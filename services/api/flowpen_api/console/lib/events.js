// Reads server-sent events.

import { ApiError, request } from "./api.js";

const RETRY_DELAYS_MS = [200, 1000, 3000, 10000];

/**
 * Yields `{ id, name, data }` until the server ends the stream. A broken connection is taken up
 * again where it stopped. EventSource cannot do this job: it hides the status of a refusal.
 */
export async function* events(route, { after = 0, signal } = {}) {
  let failures = 0;
  while (true) {
    try {
      const headers = { "last-event-id": after };
      for await (const event of read(await request("GET", route, undefined, { signal, headers }))) {
        after = event.id;
        failures = 0;
        yield event;
      }
      return;
    } catch (error) {
      const isRefusal = error instanceof ApiError && error.status > 0 && error.status < 500;
      if (signal?.aborted || isRefusal || failures === RETRY_DELAYS_MS.length) throw error;
      await new Promise((done) => setTimeout(done, RETRY_DELAYS_MS[failures++]));
    }
  }
}

async function* read(response) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let unread = "";
  try {
    for (let chunk = await reader.read(); !chunk.done; chunk = await reader.read()) {
      const blocks = (unread + chunk.value).split("\n\n");
      unread = blocks.pop();
      for (const block of blocks) {
        const { id, event, data } = Object.fromEntries(block.split("\n").map(asField));
        if (data) yield { id: Number(id), name: event, data: JSON.parse(data) };
      }
    }
  } finally {
    reader.cancel().catch(() => {});
  }
}

function asField(line) {
  const colon = line.indexOf(":");
  return [line.slice(0, colon), line.slice(colon + 2)];
}
