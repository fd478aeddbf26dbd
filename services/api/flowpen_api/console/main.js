// Starts the console: language, theme, session, and then the page that the address names.

import { loadLanguage } from "./lib/i18n.js";
import { loadSession } from "./lib/session.js";
import { applyTheme } from "./lib/theme.js";
import { startApp } from "./shell/app.js";
import { errorState } from "./ui/states.js";

applyTheme();
try {
  await Promise.all([loadLanguage(), loadSession()]);
  startApp();
} catch (error) {
  document.body.replaceChildren(errorState(error, () => location.reload()));
}
