// What a node's fields can refer to, and how each format writes that.

const PLAIN = /^[\w-]+$/;
const SPELLINGS = {
  flowpen: (node, name) =>
    `{{ ${node}${PLAIN.test(name) ? `.${name}` : `[${JSON.stringify(name)}]`} }}`,
  dify: (node, name) => `{{#${node}.${name}#}}`,
  ragflow: (node, name) => `{${node}@${name}}`,
};

/** What the node can refer to, as `{ label, text }`. */
export function referencesFor(view, node, variables) {
  const spell = SPELLINGS[view.format];
  if (!spell) return [];
  const isOwn = view.format === "flowpen";
  const earlier = reachable(view, node.id, "target", "source");
  const later = reachable(view, node.id, "source", "target");
  const owners = new Set([null]);
  for (let id = node.parent; id; id = view.nodes.find((each) => each.id === id).parent)
    owners.add(id);

  const outputs = view.nodes.flatMap((other) => {
    // In Flowpen's format a reference makes the edge. In the others the edge must be there.
    const isInSight = isOwn
      ? owners.has(other.parent) && !later.has(other.id)
      : earlier.has(other.id);
    const isUsable = (output) => {
      if (owners.has(other.id)) return output.in_body;
      if (other.parent === node.id) return true;
      return other !== node && isInSight && !output.in_body && (isOwn || !output.branch);
    };
    return other.outputs.filter(isUsable).map((output) => [other.id, output.name]);
  });
  const inputs = view.inputs
    .filter((spec) => spec.kind === "field")
    .map(({ name }) => ["inputs", name]);
  const given = isOwn ? [...inputs, ...variables.map((name) => ["vars", name])] : [];
  const titleOf = (id) => (isOwn ? id : view.nodes.find((each) => each.id === id).title);
  return [...outputs, ...given].map(([id, name]) => ({
    label: `${titleOf(id)}.${name}`,
    text: spell(id, name),
  }));
}

function reachable({ edges }, id, from, to) {
  const found = new Set([id]);
  for (const each of found) {
    for (const edge of edges)
      if (edge[from] === each && edge.kind !== "return") found.add(edge[to]);
  }
  return found;
}
