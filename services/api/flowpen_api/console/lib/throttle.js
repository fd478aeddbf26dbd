// Repeats work no more often than the page can afford.

const FRAME_MS = 16;
const REST = 4;

/** `soon` asks for the work, after a rest that grows with what it cost last time. */
export function throttled(work) {
  let timer = null;
  let costMs = 0;

  function now() {
    clearTimeout(timer);
    timer = null;
    const start = performance.now();
    work();
    costMs = performance.now() - start;
  }

  function soon() {
    timer ??= setTimeout(now, Math.max(FRAME_MS, REST * costMs));
  }

  return { now, soon };
}
