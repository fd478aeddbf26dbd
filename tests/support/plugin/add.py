from dify_plugin import Tool


class Add(Tool):
    def _invoke(self, tool_parameters):
        total = tool_parameters["a"] + tool_parameters["b"]
        yield self.create_text_message(str(-total if tool_parameters["negate"] else total))
