// Pans and zooms by one transform, so that moving about never lays anything out.

const ZOOMS = { least: 0.08, most: 2 };
// Below this, cards show only their titles, in larger type.
const FAR = 0.62;
const LEGIBLE = 0.42;
const MARGIN = 44;
const MOUSE_NOTCH = 50;

export function createViewport(frame, layer, onMove) {
  const at = { x: 0, y: 0, zoom: 1 };

  function set(x, y, zoom = at.zoom) {
    Object.assign(at, { x, y, zoom });
    layer.style.transform = `translate(${x}px, ${y}px) scale(${zoom})`;
    layer.classList.toggle("far", zoom < FAR);
    onMove();
  }

  function panBy(dx, dy) {
    set(at.x + dx, at.y + dy);
  }

  function zoomBy(factor, x = frame.clientWidth / 2, y = frame.clientHeight / 2) {
    const zoom = Math.min(Math.max(at.zoom * factor, ZOOMS.least), ZOOMS.most);
    set(x - ((x - at.x) * zoom) / at.zoom, y - ((y - at.y) * zoom) / at.zoom, zoom);
  }

  function centre(box, zoom = at.zoom) {
    const x = frame.clientWidth / 2 - (box.x + box.width / 2) * zoom;
    set(Math.round(x), Math.round(frame.clientHeight / 2 - (box.y + box.height / 2) * zoom), zoom);
  }

  function fit(box) {
    const across = (frame.clientWidth - 2 * MARGIN) / box.width;
    const down = (frame.clientHeight - 3 * MARGIN) / box.height;
    centre(box, Math.max(ZOOMS.least, Math.min(across, down, 1)));
  }

  /** The whole drawing if that can be read, and otherwise its beginning. */
  function open(whole, first) {
    fit(whole);
    if (at.zoom >= LEGIBLE) return;
    const fitsDown = whole.height * FAR < frame.clientHeight - 2 * MARGIN;
    centre(fitsDown ? whole : first, FAR);
    set(MARGIN - first.x * FAR, at.y);
  }

  function shows(box) {
    const [left, top] = [at.x + box.x * at.zoom, at.y + box.y * at.zoom];
    const fitsAcross = left >= 0 && left + box.width * at.zoom <= frame.clientWidth;
    return fitsAcross && top >= 0 && top + box.height * at.zoom <= frame.clientHeight;
  }

  /** Makes sure that the box is in sight, and near enough to read. */
  function reveal(box) {
    if (at.zoom < LEGIBLE) centre(box, 0.8);
    else if (!shows(box)) centre(box);
  }

  /** From the window's coordinates to the drawing's. */
  function pointAt({ clientX, clientY }) {
    const { left, top } = frame.getBoundingClientRect();
    return { x: (clientX - left - at.x) / at.zoom, y: (clientY - top - at.y) / at.zoom };
  }

  /** The part of the drawing that is in sight. */
  function sight() {
    const [width, height] = [frame.clientWidth / at.zoom, frame.clientHeight / at.zoom];
    return { x: -at.x / at.zoom, y: -at.y / at.zoom, width, height };
  }

  /** A mouse's wheel and a pinch zoom. Two fingers on a pad pan. */
  function onWheel(event) {
    event.preventDefault();
    const { deltaX, deltaY, ctrlKey } = event;
    if (!ctrlKey && (deltaX || Math.abs(deltaY) < MOUSE_NOTCH)) return panBy(-deltaX, -deltaY);
    const { left, top } = frame.getBoundingClientRect();
    const amount = Math.sign(deltaY) * Math.min(Math.abs(deltaY), 20);
    zoomBy(Math.exp(-amount / 100), event.clientX - left, event.clientY - top);
  }

  frame.addEventListener("wheel", onWheel, { passive: false });
  return { at, panBy, zoomBy, centre, fit, open, shows, reveal, pointAt, sight };
}
