// Where a chat message is written. Enter sends it, and Shift and Enter begin a new line.

import { fill, h } from "../lib/dom.js";
import { t } from "../lib/i18n.js";
import { button, iconButton } from "../ui/button.js";
import { acceptDrops, chooseFiles } from "../ui/files.js";
import { acceptOf } from "./inputs.js";

/** `send(text, files)` resolves to whether a run has started. Until then the message is kept. */
export function composer({ attachments, send }) {
  const chips = h(".row.wrap.attached");
  const input = h("textarea.short", {
    placeholder: t("Write a message"),
    "aria-label": t("Message"),
    onkeydown,
  });
  const sender = iconButton("send", t("Send"), submit, { kind: "primary small" });
  let files = [];

  function setFiles(chosen) {
    files = chosen;
    const chip = (file) =>
      button(file.name, () => setFiles(files.filter((each) => each !== file)), {
        kind: "small",
        icon: "close",
        title: t("Remove"),
      });
    fill(chips, files.map(chip));
  }

  async function submit() {
    const text = input.value;
    if (!(await send(text, files))) return;
    if (input.value === text) input.value = "";
    setFiles([]);
    input.focus();
  }

  function onkeydown(event) {
    if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
    event.preventDefault();
    sender.click();
  }

  const add = (more) => setFiles([...files, ...more]);
  const choose = async () =>
    add(await chooseFiles({ multiple: true, accept: acceptOf(attachments[0].accepts) }));
  const attach =
    attachments.length > 0 &&
    iconButton("attach", t("Attach files"), choose, { kind: "quiet small" });
  const element = h(".composer", chips, h(".composer-line", attach, input, sender));
  return attach ? acceptDrops(element, add) : element;
}
