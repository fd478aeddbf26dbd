from dify_plugin import ToolProvider


class Clerk(ToolProvider):
    def _validate_credentials(self, credentials):
        if not credentials["key"].startswith("desk-"):
            raise ValueError("that key opens no desk")
