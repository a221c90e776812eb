"""`db copy`: from SQLite to PostgreSQL."""

import pytest

from loregate.storage.tables import metadata
from tests.support.caller import ok
from tests.support.gateway import PRICED, config_for
from tests.support.replies import Fact
from tests.support.stateful import Stateful, message, sdk, texts
from tests.support.tables import dump, execute

OF_A_PROCESS = {"flights", "leases"}
SHORT_LIVED = {"erasures", "jobs", "sessions", "summaries", "traffic"}


def use_every_feature(gateway, provider, user, port):
    said = f"Lark uses staging port {port}"
    provider.extracts(Fact(said, quote=said))
    path = f"/memory/v2/entries/{user.remember(f'Wren has {port} pods')['memory_id']}"
    ok(user.http.put(path, json={"content": f"Wren has {port} nodes"}))
    ok(user.http.post("/v1/memory", json={"key": f"端口/{port}", "value": "x", "metadata": {"tags": [port]}}))
    conversation = sdk(user).conversations.create(items=[message("one")], metadata={"memory_access_policy": "none"})
    response = Stateful(user, model="priced").say(f"{said}. How many nodes has Wren?")
    user.drain()
    assert said in user.contents()
    ok(gateway.admin.http.get("/memory/v2/entries", params={"user_id": user.id}))
    return conversation, response


@pytest.mark.slow
def test_a_copy_has_every_row_and_serves_and_takes_new_writes(own_gateway, provider, postgres, commands, tmp_path):
    source, target = f"sqlite:///{tmp_path}/old.db", postgres.new_database()
    gateway = own_gateway(config_for(provider, models=PRICED, log_prompts=True), database_url=source).start()
    user = gateway.new_member(gateway.new_team())
    conversation, response = use_every_feature(gateway, provider, user, 8764)
    gateway.stop()

    counts = commands(gateway.data_dir, database_url=source).json("db", "copy", target)

    old, new = ({name: rows for name, rows in dump(url).items() if name in counts} for url in (source, target))
    assert set(counts) == set(metadata.tables) - OF_A_PROCESS
    assert {name for name, rows in old.items() if not rows} <= SHORT_LIVED
    assert new == old and counts == {name: len(rows) for name, rows in old.items()}

    gateway.database_url = target
    gateway.start()
    assert user.search("staging port")[0]["content"] == "Lark uses staging port 8764"
    assert texts(sdk(user).conversations.items.list(conversation.id)) == ["one"]
    assert Stateful(user).is_readable(response)
    use_every_feature(gateway, provider, user, 9100)
    use_every_feature(gateway, provider, gateway.new_user(), 9200)
    gateway.stop()
    assert "Traceback" not in gateway.output
    later = dump(target)
    counted = [table.name for table in metadata.sorted_tables if table.autoincrement_column is not None]
    assert [name for name in counted if len(later[name]) <= len(old[name])] == []


def test_a_copy_refuses_a_database_that_is_in_use(install, postgres):
    first, second, target = install("first"), install("second"), postgres.new_database()
    first.ok("db", "copy", target)
    kept = execute(target, "SELECT id FROM installation")

    assert "holds an installation already" in second.fails("db", "copy", target)
    assert execute(target, "SELECT id FROM installation") == kept != []
