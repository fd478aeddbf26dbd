"""What admins and the operator look at: workers, usage, and a provider's health."""

from tests.support.deployments import on_one_machine
from tests.support.servers import until
from tests.support.service import ENDLESS, HELLO

FAILING = "nodes: {fail: {use: python, code: 'def main(): raise ValueError'}}"


def test_the_operator_sees_which_worker_holds_a_tenants_sandbox(service, admin):
    run = admin.start(admin.add(ENDLESS))
    admin.wait_for(run["id"], "log")
    busy = {"tenant_id": admin.tenant_id, "state": "busy", "runs": 1, "lfx": False}

    def holders():
        return [w for w in service.operator.get("/workers")["workers"] if busy in w["sandboxes"]]

    until(holders)
    (worker,) = holders()
    admin.post(f"/runs/{run['id']}/cancel")

    assert (worker["max_sandboxes"], worker["draining"]) == (8, False)
    assert worker["running"] >= 1


@on_one_machine
def test_usage_counts_the_runs_that_failed(admin):
    for flow in HELLO, FAILING:
        admin.run(admin.add(flow))
    days = admin.get(f"/tenants/{admin.tenant_id}/usage?first=2020-01-01")

    assert [sum(day[name] for day in days) for name in ("runs", "failed_runs")] == [2, 1]


@on_one_machine
def test_a_test_of_a_provider_is_never_answered_by_another(service, admin, model):
    good = admin.use_model(model, default_model="m")["id"]
    wrong = {"name": "wrong", "base_url": model.base_url, "api_key": "not-the-key"}
    bad = admin.post("/providers", wrong)["id"]

    assert admin.post(f"/providers/{good}/test", {})["ok"]
    assert "401" in admin.post(f"/providers/{bad}/test", {"model": "m"})["error"]["message"]
    lent = service.operator.post("/lent-providers", wrong | {"name": good, "models": ["a"]})["id"]
    loan = f"/tenants/{admin.tenant_id}/loans/{lent}"
    service.operator.request("PUT", loan, {"token_budget": 1000})
    admin.post(f"/providers/{lent}/test", {"model": "m"}, expect=422)
    service.operator.request("DELETE", f"/lent-providers/{lent}")
