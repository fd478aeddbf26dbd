// Reads JSON Schemas.

/** The schema with its `$ref` followed, and "this or null" reduced to "this". */
export function plain(schema, root) {
  const { $ref, anyOf, oneOf, ...own } = schema === true ? {} : schema;
  if ($ref) {
    const target = $ref
      .split("/")
      .slice(1)
      .reduce((part, key) => part[key], root);
    // A type's title and description are not the field's.
    const { title, description, ...shape } = target;
    return plain({ ...shape, ...own }, root);
  }
  if (Array.isArray(own.type)) {
    const types = own.type.filter((type) => type !== "null");
    own.type = types.length === 1 ? types[0] : undefined;
  }
  const options = (anyOf ?? oneOf ?? []).filter((option) => option.type !== "null");
  if (options.length === 1 && !("const" in options[0]))
    return plain({ ...options[0], ...own }, root);
  return options.length ? { ...own, anyOf: options } : own;
}

/** The `[value, label]` pairs of a field with fixed values, or null. */
export function choicesOf(schema) {
  if (schema.enum) return schema.enum.map((value) => [value, String(value)]);
  if (!schema.anyOf?.every((option) => "const" in option)) return null;
  return schema.anyOf.map((option) => [option.const, option.title ?? String(option.const)]);
}

export function titleOf(name, schema) {
  const words = name.replaceAll("_", " ");
  return schema.title ?? words.charAt(0).toUpperCase() + words.slice(1);
}

/** `"x-show-if": { kind: ["a", "b"] }` shows a field only while `kind` is one of those. */
export function isShown(schema, currentValue) {
  return Object.entries(schema["x-show-if"] ?? {}).every(([name, wanted]) =>
    [wanted].flat().includes(currentValue(name)),
  );
}

export const isRecord = (value) => value?.constructor === Object;
