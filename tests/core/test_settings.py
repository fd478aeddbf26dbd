import pytest

from flowpen.errors import BadInput
from flowpen_core.settings import Settings


def test_policy_is_also_read_under_langflows_names_and_ours_win():
    settings = Settings.from_environment(
        {
            "LANGFLOW_ALLOW_CUSTOM_COMPONENTS": "False",
            "LANGFLOW_CUSTOM_COMPONENT_ADMIN_ONLY": "false",
            "FLOWPEN_CUSTOM_COMPONENT_ADMIN_ONLY": "yes",
            "LANGFLOW_SECRET_KEY": "not ours",
        }
    )

    assert not settings.policy.allow_custom_components
    assert settings.policy.custom_component_admin_only
    assert settings.secret_key == ""


@pytest.mark.parametrize("name", ["ALLOW_CUSTOM_COMPONENTS", "MAX_RUNS", "SANDBOX", "EGRESS_ALLOW"])
def test_a_bad_setting_is_refused(name):
    with pytest.raises(BadInput, match="perhaps"):
        Settings.from_environment({f"FLOWPEN_{name}": "perhaps"})
