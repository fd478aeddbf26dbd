// Stacked bars, one a day. The pointer or the arrow keys read a day's figures out.

import { fill, h } from "../../lib/dom.js";
import { formatNumber } from "../../lib/format.js";
import { language, t } from "../../lib/i18n.js";

const compact = new Intl.NumberFormat(language, { notation: "compact" });
const dates = new Intl.DateTimeFormat(language, {
  month: "short",
  day: "numeric",
  timeZone: "UTC",
});
const dateOf = ({ day }) => dates.format(new Date(day));

/** Each of `series` is `{ label, tone, of: (day) => number }`, from the bottom up. */
export function chart(title, days, series) {
  const totalOf = (day) => series.reduce((sum, { of }) => sum + of(day), 0);
  const top = roundAbove(Math.max(...days.map(totalOf)));
  const legend = h(".row.wrap.legend", { role: "status" });
  let current = null;

  function read(index) {
    bars[current]?.classList.remove("current");
    bars[index]?.classList.add("current");
    current = index;
    const chosen = index === null ? days : [days[index]];
    const key = ({ label, tone, of }) => {
      const sum = chosen.reduce((all, day) => all + of(day), 0);
      return h("span.key", { class: tone }, label, h("strong", formatNumber(sum)));
    };
    fill(legend, index !== null && h("strong", dateOf(days[index])), series.map(key));
  }

  function onkeydown({ key }) {
    const by = { ArrowLeft: -1, ArrowRight: 1 }[key];
    if (by) read((current + by + days.length) % days.length);
  }

  const part = (day, { tone, of }) =>
    of(day) > 0 && h("span", { class: tone, style: { height: `${(of(day) / top) * 100}%` } });
  const bars = days.map((day, index) =>
    h(
      ".bar",
      { onpointerenter: () => read(index) },
      series.map((each) => part(day, each)),
    ),
  );
  const reading = {
    tabindex: 0,
    role: "group",
    "aria-label": t("{title} by day. The arrow keys choose a day.", { title }),
    onfocus: () => read(current ?? days.length - 1),
    onblur: () => read(null),
    onpointerleave: () => read(null),
    onkeydown,
  };
  const marks = [days[0], days[(days.length - 1) >> 1], days.at(-1)];
  read(null);
  return h(
    "section.card.stack",
    h(".row.wrap", h("h2.grow", title), legend),
    h(
      ".chart",
      h(
        ".scale",
        [top, top / 2, 0].map((value) => h("small", compact.format(value))),
      ),
      h(".bars", reading, bars),
      h(
        ".dates",
        marks.map((day) => h("small", dateOf(day))),
      ),
    ),
  );
}

/** A round number, whose half is whole too. */
function roundAbove(most) {
  const unit = 10 ** Math.floor(Math.log10(Math.max(most, 1)));
  return [2, 4, 6, 8, 10].map((each) => each * unit).find((each) => each >= most);
}
