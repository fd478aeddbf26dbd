// Light, dark, or as the system has it.

export const currentTheme = () => localStorage.getItem("theme") ?? "system";

export function applyTheme() {
  document.documentElement.dataset.theme = currentTheme();
}

export function chooseTheme(theme) {
  localStorage.setItem("theme", theme);
  applyTheme();
}
