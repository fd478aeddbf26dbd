// A flow's versions. Restoring one makes a new version with its content.

import { sketch } from "../canvas/sketch.js";
import { addressOf, api, path } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { t } from "../lib/i18n.js";
import { button, iconButton } from "../ui/button.js";
import { dialog } from "../ui/dialog.js";
import { download } from "../ui/files.js";
import { badge, timeAgo } from "../ui/page.js";
import { loaded, notice } from "../ui/states.js";
import { toast } from "../ui/toast.js";

export function versionsPanel(draft) {
  let shown = draft.view.version;
  const list = loaded(async () => {
    const versions = await api.get(path`/flows/${draft.id}/versions`);
    versions.sort((a, b) => b.version - a.version);
    return h(
      ".items",
      versions.map((each, index) => item(draft, each, index === 0)),
    );
  });
  draft.addEventListener("change", () => {
    if (shown !== draft.view.version) list.reload();
    shown = draft.view.version;
  });
  return h(".panel-body", list);
}

function item(draft, { version, author, created_at }, isNewest) {
  const file = addressOf(path`/flows/${draft.id}/export`, { version });
  return h(
    ".item",
    h(
      ".grow",
      h("strong", t("Version {version}", { version })),
      h("small.clip", timeAgo(created_at), ` · ${author}`),
    ),
    isNewest
      ? badge(t("In use"), "success")
      : button(t("Restore"), () => offer(draft, version), { kind: "small" }),
    iconButton("download", t("Export"), () => download(file), { kind: "quiet small" }),
  );
}

async function offer(draft, version) {
  const view = await api.get(path`/flows/${draft.id}/graph`, { query: { version } });
  const restore = async () => {
    await api.post(path`/flows/${draft.id}/versions/${version}/restore`);
    await draft.discard();
    opened.close();
    toast(t("Version {version} is restored.", { version }));
  };
  const opened = dialog(
    {
      title: t("Restore version {version}?", { version }),
      hint: t("It becomes the newest version. The others are kept."),
    },
    h(".template-picture", sketch(view)),
    draft.isChanged && notice("warning", t("Your unsaved changes will be discarded.")),
    h(
      ".form-actions",
      button(t("Cancel"), () => opened.close()),
      button(t("Restore"), restore, { kind: "primary" }),
    ),
  );
}
