import subprocess

import pytest
import trustme

from tests.support.servers import Postgres, Redis, scaled
from tests.support.service import (
    ENDLESS,
    EXAMPLES,
    FLOWPEN,
    HELLO,
    OPERATOR_KEY,
    PATIENCE_S,
    Client,
    Service,
    environment,
    require_sandbox,
)

NOWHERE = {"DATABASE_URL": "postgresql://127.0.0.1:1/none", "REDIS_URL": "redis://127.0.0.1:1"}
KEYS = {"SECRET_KEY": "the-secret-key-of-these-tests", "ADMIN_KEY": OPERATOR_KEY}


def flowpen(folder, *arguments, expect=0, **settings):
    done = subprocess.run(
        [*FLOWPEN, *arguments],
        env=environment(folder / "data", **settings),
        capture_output=True,
        text=True,
        timeout=PATIENCE_S,
    )
    assert (done.returncode, "Traceback" in done.stderr) == (expect, False), done.stderr
    return done.stdout + done.stderr


@pytest.mark.parametrize("command", ["serve", "worker"])
@pytest.mark.parametrize("lacking", ["SECRET_KEY", "ADMIN_KEY", "DATABASE_URL"])
def test_a_scaled_out_process_needs_what_all_share(tmp_path, command, lacking):
    settings = NOWHERE | KEYS | {lacking: ""}

    said = flowpen(tmp_path, command, "--port", "0", expect=1, **settings)

    assert f"every process needs the same FLOWPEN_{lacking}" in said


def test_a_wrong_password_is_named_and_not_repeated(tmp_path, postgres):
    url = postgres.url().replace("the-password", "a-wrong-password")

    said = flowpen(tmp_path, "db", expect=1, DATABASE_URL=url, **KEYS)

    assert "password authentication failed" in said
    assert "a-wrong-password" not in said


def test_an_installation_moves_from_sqlite_to_postgresql_whole(tmp_path, postgres, redis, model):
    require_sandbox()
    with Service(tmp_path, DRAIN_S=0) as before:
        admin = before.tenant()
        admin.use_model(model)
        admin.limit(max_concurrent_runs=1)
        flow_id = admin.add(EXAMPLES / "05-assistant.yaml")
        events = admin.events(admin.start(flow_id, "I sail a \0ketch", session_id="s")["id"])
        admin.wait_for(admin.start(admin.add(ENDLESS))["id"], "log")
        queued = admin.start(admin.add(HELLO), "later")["id"]
        audit = admin.get(f"/tenants/{admin.tenant_id}/audit")
        settings = scaled(postgres, redis) | KEYS
        assert "another Flowpen server" in flowpen(tmp_path, "db", "move", expect=1, **settings)
    tables = [table for table, _ in before.rows()]

    assert "up to date" in flowpen(tmp_path, "db", "upgrade", **settings)
    assert "3 runs" in flowpen(tmp_path, "db", "move", **settings)

    assert "used already" in flowpen(tmp_path, "db", "move", expect=1, **settings)
    (tmp_path / "after").mkdir()
    after = Service(tmp_path / "after", workers=1, **settings)
    assert [table for table, _ in after.rows()] == tables
    with after:
        admin = Client(after, admin.key, admin.tenant_id)
        assert admin.events(events[-1].data["id"]) == events
        assert admin.events(queued)[-1].data["text"] == "You said: later"
        admin.run(flow_id, "What do I sail?", session_id="s")
        assert model.requests[-1].body["messages"][1]["content"] == "I sail a \0ketch"
        admin.colleague("runner")
        assert admin.get(f"/tenants/{admin.tenant_id}/audit")[1:] == audit


def with_certificate(server, certificate, command):
    """The server's own user must own the key, so the container writes it as it starts."""
    server.container.with_env("PEM", certificate.private_key_and_cert_chain_pem.bytes().decode())
    script = (
        'umask 077; echo "$PEM" > /tmp/tls.pem; chown 999 /tmp/tls.pem; exec docker-entrypoint.sh '
    )
    server.container.with_kwargs(entrypoint=["sh", "-c"]).with_command([script + command])
    return server


def test_tls_to_both_servers_is_used_and_verified(tmp_path):
    require_sandbox()
    authority = trustme.CA()
    certificate = authority.issue_cert("127.0.0.1")
    authority.cert_pem.write_to_path(trusted := tmp_path / "ca.pem")
    trustme.CA().cert_pem.write_to_path(other := tmp_path / "other.pem")
    postgres_tls = "-c ssl=on -c ssl_cert_file=/tmp/tls.pem -c ssl_key_file=/tmp/tls.pem"
    redis_tls = (
        "--port 0 --tls-port 6379 --tls-auth-clients no "
        "--tls-cert-file /tmp/tls.pem --tls-key-file /tmp/tls.pem"
    )
    redis = with_certificate(Redis(), certificate, redis_tls)
    redis.url = lambda number=0: f"rediss://127.0.0.1:{redis.port}/0?ssl_ca_certs={trusted}"
    with with_certificate(Postgres(), certificate, postgres_tls) as postgres, redis:
        settings = scaled(postgres, redis) | KEYS
        settings["DATABASE_URL"] += f"?sslmode=verify-full&sslrootcert={trusted}"

        with Service(tmp_path, workers=1, **settings) as service:
            admin = service.tenant()
            assert admin.run(admin.add(HELLO), "hi")["text"] == "You said: hi"
            ours = (
                "pg_stat_activity JOIN pg_stat_ssl USING (pid) WHERE application_name = 'flowpen'"
            )
            assert service.sql(f"SELECT DISTINCT ssl FROM {ours}") == [(True,)]

        for name in "DATABASE_URL", "REDIS_URL":
            wrong = settings | {name: settings[name].replace(str(trusted), str(other))}
            said = flowpen(tmp_path, "worker", "--port", "0", expect=1, **wrong)
            assert f"FLOWPEN_{name}" in said
            assert "certificate verify failed" in said
