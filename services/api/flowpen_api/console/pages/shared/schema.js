// Short ways to write a form's fields.

export const text = (title, more) => ({ type: "string", title, ...more });

export const secret = (title, more) =>
  text(title, { format: "password", "x-autocomplete": "new-password", ...more });

export const whole = (title, more) => ({ type: "integer", title, ...more });

export const toggle = (title, more) => ({ type: "boolean", title, ...more });

export const texts = (title, more) => ({
  type: "array",
  items: { type: "string" },
  title,
  ...more,
});

export const mapping = (title, values = text()) => ({
  type: "object",
  title,
  additionalProperties: values,
});

/** `labels` maps each value to its label, or is a list of such pairs. */
export function choice(title, labels, more) {
  const pairs = Array.isArray(labels) ? labels : Object.entries(labels);
  return { title, anyOf: pairs.map(([value, label]) => ({ const: value, title: label })), ...more };
}

export const byId = (records) => records.map(({ id, name }) => [id, name]);

export const folded = (field) => ({ ...field, "x-advanced": true });

/** The fields, shown only while others have these values. */
export function when(values, fields) {
  const shown = (field) => ({ ...field, "x-show-if": { ...field["x-show-if"], ...values } });
  return Object.fromEntries(Object.entries(fields).map(([name, field]) => [name, shown(field)]));
}
