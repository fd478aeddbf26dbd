"""The files that go to a model: images as they are, and documents as their text."""

from flowpen.flow import INPUTS, Binding, Const, FirstOf, InputSpec, Items, Ref, refs_in
from flowpen.formats.dify.step import Step


def inputs_in(step: Step, bindings: list[Binding]) -> list[InputSpec]:
    """The file inputs that these refer to as a whole."""
    refs = (
        ref for each in bindings for ref in refs_in(each) if ref.node == INPUTS and not ref.path
    )
    return list(dict.fromkeys(spec for ref in refs if (spec := step.app.file_input(ref.output))))


def attached(step: Step, inputs: list[InputSpec]) -> tuple[Binding, Binding | None]:
    """Their images, and the text of their other files if they take any."""
    files: Binding = Items(tuple(Ref(INPUTS, spec.name) for spec in inputs))
    if any(spec.type == "files" for spec in inputs):
        if len(inputs) > 1:
            raise step.refuse("a model cannot be given a list of files beside other files")
        files = FirstOf((Ref(INPUTS, inputs[0].name), Const([])))
    if all(spec.accepts == ("image",) for spec in inputs):
        return files, None

    def those(operator: str) -> Ref:
        values = {"items": files, "where": [{"field": "type", "operator": operator, "to": "image"}]}
        return Ref(step.prepare("files", "list_operation", values), "items")

    images, others = those("equals"), those("not equals")
    return images, Ref(step.prepare("documents", "extract_text", {"source": others}), "joined")
