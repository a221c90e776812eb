"""Generated requests against a gateway of their own, since they delete and change whatever they can name."""

from itertools import pairwise

import pytest
import requests
import schemathesis
from hypothesis import HealthCheck, Phase, given, settings

from tests.support.caller import ok
from tests.support.gateway import Gateway, config_for

SHORT = settings(
    max_examples=4, derandomize=True, deadline=None, phases=[Phase.generate], suppress_health_check=list(HealthCheck)
)


@pytest.fixture(scope="module")
def shared_gateway(shared_provider, embedding_model, tmp_path_factory):
    with Gateway(tmp_path_factory.mktemp("gateway"), config_for(shared_provider)) as gateway:
        yield gateway.start()


def test_the_last_admin_key_cannot_be_lost(gateway):
    admin = gateway.admin.http
    [key] = [key for key in ok(admin.get("/admin/keys"))["keys"] if key["admin"] and not key["revoked_at"]]
    path = f"/admin/keys/{key['id']}"

    assert admin.delete(path).status_code == 409
    assert admin.patch(path, json={"admin": False}).status_code in (409, 422)
    assert admin.patch(path, json={"expires_at": "2020-01-01T00:00:00Z"}).status_code == 409
    assert admin.delete("/admin/users/admin").status_code == 409


def test_no_generated_request_is_a_server_error(gateway):
    schema = schemathesis.openapi.from_dict(ok(gateway.admin.http.get("/openapi.json")))
    operations = [result.ok() for result in schema.get_all_operations()]
    team = gateway.new_team()
    member = gateway.new_member(team)
    records = {"users": member.id, "members": member.id, "teams": team, "keys": member.key_id}
    records["entries"] = member.remember("Project Lark uses staging port 8764")["memory_id"]
    admin = gateway.admin.key
    keys = {"authorization": f"Bearer {admin}", "x-gateway-token": admin, "x-user-token": admin}
    failures = []

    def exercise(operation):
        # A made-up id stops at 404, so each request is also made of a record that exists.
        parts = operation.path.split("/")
        real = {part.strip("{}"): records[kind] for kind, part in pairwise(parts) if kind in records and "{" in part}

        @SHORT
        @given(operation.as_strategy())
        def send(case):
            for parameters in [{}, real] if real else [{}]:
                case.path_parameters = (case.path_parameters or {}) | parameters
                response = case.call(base_url=gateway.url, session=session)
                if response.status_code >= 500 or response.status_code == 401:
                    failures.append((response.status_code, case.method, case.formatted_path, case.query, case.body))

        send()

    with requests.Session() as session:
        session.trust_env = False
        session.auth = lambda request: request.headers.update(keys) or request
        for operation in sorted(operations, key=lambda each: (each.method.upper() == "DELETE", -len(each.path))):
            exercise(operation)

    assert len(operations) > 40
    assert failures == []
