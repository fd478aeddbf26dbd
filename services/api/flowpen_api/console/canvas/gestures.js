// What the pointer and the keyboard do on the canvas.

const SLACK = 4;
const KEY_STEP = 24;
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

/** `on` has `select`, `moved`, `connect`, `remove`, `fit`, and `canMove`. */
export function listen(surface, { viewport, drawing, on }) {
  const nodeAt = (element) => element?.closest(".node")?.dataset.node;

  function panning(id) {
    return {
      move: (dx, dy) => viewport.panBy(dx, dy),
      click: () => on.select(id ?? null),
    };
  }

  function moving(id) {
    return {
      move: (dx, dy) => drawing.shift(id, dx / viewport.at.zoom, dy / viewport.at.zoom),
      drop: () => on.moved(),
      click: () => on.select(id),
    };
  }

  function connecting(source, output, down) {
    const start = viewport.pointAt(down);
    return {
      move: (_dx, _dy, event) => drawing.showLoose(start, viewport.pointAt(event)),
      drop: ({ clientX, clientY }) => {
        const target = nodeAt(document.elementFromPoint(clientX, clientY));
        if (target && target !== source) on.connect({ source, output, target });
      },
      click: () => on.connect({ source, output }),
    };
  }

  surface.addEventListener("pointerdown", (down) => {
    if (down.button === 2 || !down.isPrimary) return;
    const id = nodeAt(down.target);
    const output = down.target.dataset.output;
    let gesture = id && on.canMove() && down.button === 0 ? moving(id) : panning(id);
    if (output !== undefined) gesture = connecting(id, output || undefined, down);
    follow(surface, down, gesture, () => drawing.showLoose(null));
  });

  surface.addEventListener("focusin", ({ target }) => {
    const box = drawing.boxes.get(nodeAt(target));
    if (box && target.matches(":focus-visible")) viewport.reveal(box);
  });

  let hasNudged = false;
  surface.addEventListener("keydown", (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    const id = nodeAt(event.target);
    const [dx, dy] = (ARROWS[event.key] ?? []).map((sign) => sign * KEY_STEP);
    const arrow = () => {
      hasNudged = Boolean(id) && on.canMove();
      if (hasNudged) drawing.shift(id, dx, dy);
      else viewport.panBy(-2 * dx, -2 * dy);
    };
    const keys = {
      Enter: () => on.select(id ?? null),
      " ": () => on.select(id ?? null),
      Escape: () => on.select(null),
      Delete: () => id && on.remove(id),
      Backspace: () => id && on.remove(id),
      c: () => id && on.connect({ source: id }),
      "+": () => viewport.zoomBy(1.25),
      "=": () => viewport.zoomBy(1.25),
      "-": () => viewport.zoomBy(0.8),
      0: on.fit,
    };
    const action = dx === undefined ? keys[event.key] : arrow;
    if (!action) return;
    event.preventDefault();
    action();
  });
  surface.addEventListener("keyup", () => {
    if (hasNudged) on.moved();
    hasNudged = false;
  });
}

/** Follows the pointer until it is let go. If it has hardly moved, that was a click. */
function follow(surface, down, gesture, finish) {
  const following = new AbortController();
  const options = { signal: following.signal };
  let last = down;
  const onMove = (event) => {
    const [dx, dy] = [event.clientX - last.clientX, event.clientY - last.clientY];
    if (last === down && Math.hypot(dx, dy) < SLACK) return;
    surface.classList.add("dragging");
    gesture.move(dx, dy, event);
    last = event;
  };
  const onEnd = (event) => {
    following.abort();
    surface.classList.remove("dragging");
    finish();
    if (last !== down) gesture.drop?.(event);
    else if (event.type === "pointerup") gesture.click();
  };
  addEventListener("pointermove", onMove, options);
  addEventListener("pointerup", onEnd, options);
  addEventListener("pointercancel", onEnd, options);
}
