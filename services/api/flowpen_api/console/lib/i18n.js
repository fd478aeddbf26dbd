// Translates. The English sentence is the key, and each part of the console has a file of its own
// in locales/.

const PARTS = ["shell", "flows", "resources", "admin", "operator"];

export const LANGUAGES = { en: "English", zh: "中文" };

const wanted = localStorage.getItem("language") ?? navigator.language.slice(0, 2);
export const language = Object.hasOwn(LANGUAGES, wanted) ? wanted : "en";

const translations = new Map();
let catalog = new Map();

export async function loadLanguage() {
  document.documentElement.lang = language === "zh" ? "zh-Hans" : language;
  if (language === "en") return;
  const load = async (part) => (await fetch(`/console/locales/${language}/${part}.json`)).json();
  const [names, ...parts] = await Promise.all(["catalog/names", ...PARTS].map(load));
  catalog = new Map(Object.entries(names));
  for (const part of parts) {
    for (const [english, translated] of Object.entries(part)) translations.set(english, translated);
  }
}

export function chooseLanguage(code) {
  localStorage.setItem("language", code);
  location.reload();
}

/** `t("Delete {name}?", { name })`. Give it a literal, so that the tests can find the sentence. */
export function t(english, values = {}) {
  const sentence = translations.get(english) ?? english;
  return sentence.replace(/{(\w+)}/g, (whole, name) => values[name] ?? whole);
}

/** For the names of components, fields and templates. One that has no translation stays as it is. */
export const translatedName = (english) => catalog.get(english) ?? english;
