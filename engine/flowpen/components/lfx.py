from collections.abc import Collection, Iterable
from typing import Annotated, Any, ClassVar

from flowpen.component import Component, Context, Outputs, doc
from flowpen.files import File
from flowpen.flow import Const, Fields, Node
from flowpen.llm import MODEL_KEY, ModelChoice
from flowpen.needs import Need, model_need
from flowpen.on_lfx.builtins import bundle_of
from flowpen.tools.spec import Offer


class Lfx(Component):
    """Runs one of Langflow's built-ins, as the installed lfx has it.

    An output that the component stops is left out, which skips the nodes that depend on it.
    """

    entry: Annotated[str, doc("The class to run.")] = ""
    methods: Annotated[
        dict[str, str | None], doc("The outputs to give, each with its method.")
    ] = {}
    values: Annotated[dict[str, Any], doc("The values of the component's inputs.")] = {}
    files: Annotated[dict[str, list[File]], doc("The inputs that take files' paths.")] = {}
    models: Annotated[
        dict[str, dict[str, Any]], doc("The inputs that take one of the tenant's models.")
    ] = {}
    changed: Annotated[list[str], doc("The inputs that the installed class must still have.")] = []
    title: Annotated[str, doc("The node's display name.")] = ""
    only: Annotated[list[str], doc("In tool mode, the tools to give, if it has any of them.")] = []

    routes: ClassVar = True
    literal_fields: ClassVar = ("entry", "methods")

    @classmethod
    def output_names(cls, node: Node) -> Collection[str] | None:
        methods = node.params.get("methods", {})
        return [*methods, *(name + MODEL_KEY for name in methods)]

    @classmethod
    def needs(cls, node: Node) -> Iterable[Need]:
        builtin = "" if node.code else node.params.get("entry", "")
        yield Need("lfx", bundle_of(builtin) or "lfx", node.id, component=builtin)
        models = node.inputs.get("models")
        for model in models.fields.values() if isinstance(models, Fields) else ():
            fields = model.fields if isinstance(model, Fields) else {}
            given = [fields.get(name, Const("")) for name in ("model", "provider", "base_url")]
            if len(named := [each.value for each in given if isinstance(each, Const)]) == 3:
                yield model_need(ModelChoice(*named), node.id, for_chat="embeds" not in fields)

    async def offers(self, context: Context) -> tuple[Offer, ...]:
        from flowpen.on_lfx.runner import offers_of

        return await offers_of(self, context)

    async def run(self, context: Context) -> Outputs:
        from flowpen.on_lfx.runner import run_node

        return await run_node(self, context)
