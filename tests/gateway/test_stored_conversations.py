"""The Conversations API."""

import asyncio
from concurrent.futures import ThreadPoolExecutor

import httpx2
import openai
import pytest

from tests.support.caller import NO_MEMORY, ok
from tests.support.memory_calls import FACT, QUESTION, SAID, STORED, calling
from tests.support.replies import Fact, ToolCall
from tests.support.stateful import Stateful, message, sdk, texts
from tests.support.wire import PROTOCOLS

UNSAVED = {"memory_access_policy": "none"}


def test_a_conversation_and_its_items_are_made_read_changed_and_deleted(gateway, user):
    api, secret = sdk(user).conversations, f"words-of-{user.id}"
    made = api.create(items=[message("one"), message(secret, "assistant")], metadata=UNSAVED)
    second, first = api.items.list(made.id).data

    assert api.retrieve(made.id) == made
    assert api.items.retrieve(first.id, conversation_id=made.id) == first
    assert (first.content[0].type, second.content[0].type) == ("input_text", "output_text")
    assert api.update(made.id, metadata={"topic": "tests"}).metadata == {"topic": "tests"}
    api.items.delete(first.id, conversation_id=made.id)
    assert texts(api.items.list(made.id)) == [secret]
    assert gateway.files_holding(secret)
    assert api.delete(made.id).deleted
    assert gateway.files_holding(secret) == []
    with pytest.raises(openai.NotFoundError):
        api.retrieve(made.id)


def test_a_conversation_is_its_owners(gateway, user):
    made = sdk(user).conversations.create(items=[message("one")], metadata=UNSAVED)
    path, other = f"/v1/conversations/{made.id}", gateway.new_user()
    item = f"{path}/items/{ok(gateway.new_key(user_id=user.id).http.get(f'{path}/items'))['first_id']}"

    answers = [other.http.request(method, each) for method in ("GET", "DELETE") for each in (path, item)]
    answers += [other.http.get(f"{path}/items"), other.http.post(f"{path}/items", json={"items": [message("two")]})]
    answers += [other.http.post(path, json={"metadata": {}})]
    answers += [other.post("Hello", "responses", extra={"conversation": made.id})]

    assert {each.status_code for each in answers} == {404}


@pytest.mark.parametrize("upstream", PROTOCOLS)
def test_a_turn_goes_on_from_the_conversation_and_is_appended_as_the_client_saw_it(provider, user, upstream, stream):
    user.remember(STORED)
    made = sdk(user).conversations.create(items=[message("Hello"), message("Hi.", "assistant")])
    client = Stateful(user, stream, conversation=made.id)
    provider.chat.queue("Found it.", "Bye.")

    assert client.say(QUESTION).conversation.id == made.id
    client.say("Thanks", conversation={"id": made.id}, store=False)

    assert STORED in provider.chat.last.text
    assert provider.chat.last.starts_with(provider.chat.requests[0])
    listed = client.sdk.conversations.items.list(made.id, order="asc")
    assert texts(listed) == ["Hello", "Hi.", QUESTION, "Found it.", "Thanks", "Bye."]


def test_concurrent_appends_lose_nothing_and_page_exactly(provider, user):
    api = sdk(user).conversations
    made = api.create(metadata=UNSAVED)
    batches = [[f"{batch}.{each}" for each in range(20)] for batch in range(10)]
    with ThreadPoolExecutor(10) as pool:
        list(pool.map(lambda batch: api.items.create(made.id, items=list(map(message, batch))), batches))

    pages = list(api.items.list(made.id, order="asc", limit=100).iter_pages())
    said = texts(item for page in pages for item in page.data)
    Stateful(user).say("And now?", conversation=made.id)

    assert [page.has_more for page in pages] == [True, False]
    assert sorted(said[start : start + 20] for start in range(0, 200, 20)) == batches
    assert provider.chat.last.user_texts == [*said, "And now?"]
    assert texts(api.items.list(made.id, limit=77))[2:] == said[::-1]


@pytest.mark.parametrize(
    "body",
    [
        {"items": [message("one")] * 21},
        {"items": [{"role": "user", "content": 7}]},
        {"items": [message("one", "robot")]},
        {"items": [{}]},
        {"items": [{"type": ["message"]}]},
        {"metadata": {str(number): "" for number in range(17)}},
        {"metadata": {"k" * 65: ""}},
        {"metadata": {"k": "v" * 513}},
    ],
)
def test_what_a_conversation_cannot_hold_is_refused(user, body):
    response = user.http.post("/v1/conversations", json=body)

    assert response.status_code == 400
    assert next(iter(body)) in response.json()["error"]["message"]


def test_an_item_may_be_as_large_as_in_a_request(user):
    made = sdk(user).conversations.create(items=[message("x" * 2**21)], metadata=UNSAVED)

    assert texts(sdk(user).conversations.items.list(made.id)) == ["x" * 2**21]


@pytest.mark.parametrize(
    ("policy", "headers", "saved"), [("store_only", {}, [FACT]), ("recall_only", {}, []), ("store_only", NO_MEMORY, [])]
)
def test_added_user_items_are_saved_under_the_policy_and_subject(provider, user, policy, headers, saved):
    provider.extracts(Fact(FACT, SAID, "personal"))
    client = Stateful(user)
    made = client.sdk.conversations.create(metadata={"memory_access_policy": policy, "memory_subject_id": "ann"})

    items = [message(SAID), message("I am a teapot", "assistant")]
    client.say("Hello", extra_headers=NO_MEMORY)
    client.sdk.conversations.items.create(made.id, items=items, extra_headers=headers)
    client.say("Go on", conversation=made.id)
    user.drain()

    assert user.contents(subject="ann") == saved
    assert "teapot" not in provider.extracted_user_text


def test_the_metadatas_subject_is_recalled_for_and_erased(gateway, provider, user):
    user.remember(STORED, subject="ann")
    client, secret = Stateful(user), f"words-of-{user.id}"
    made = client.sdk.conversations.create(items=[message(secret)], metadata={"memory_subject_id": "ann"})
    client.say(QUESTION, conversation=made.id)
    assert STORED in provider.chat.last.memory_block
    assert gateway.files_holding(secret)

    ok(user.http.post("/memory/v2/erase", json={"subject": "ann"}))

    assert gateway.files_holding(secret) == []
    assert user.http.get(f"/v1/conversations/{made.id}").status_code == 404


@pytest.mark.parametrize("upstream", ["responses", "chat"])
def test_the_agents_sdk_keeps_its_session_in_a_conversation(provider, user, upstream):
    import agents  # slow to import

    agents.set_tracing_disabled(True)
    call = ToolCall("weather")
    provider.chat.queue(calling(call, thinking="Ask."), "Sunny.", "Bye.")

    @agents.function_tool
    def weather() -> str:
        return "sunny"

    async def run():
        http = httpx2.AsyncClient(trust_env=False)
        async with openai.AsyncOpenAI(base_url=f"{user.url}/v1", api_key=user.key, http_client=http) as client:
            agent = agents.Agent("helper", model=agents.OpenAIResponsesModel(user.model, client), tools=[weather])
            session = agents.OpenAIConversationsSession(openai_client=client)
            await agents.Runner.run(agent, "Weather?", session=session)
            await agents.Runner.run(agent, "Thanks", session=session)
            assert (await session.pop_item())["content"][0]["text"] == "Bye."
            assert (await session.get_items(limit=500))[-1]["content"][0]["text"] == "Thanks"
            path = f"/v1/conversations/{session.session_id}"
            await session.clear_session()
            return path

    assert user.http.get(asyncio.run(run())).status_code == 404
    assert provider.chat.last.tool_results == {call.id: "sunny"}
    assert provider.chat.last.user_texts[0].startswith("Weather?")
    assert provider.chat.last.user_texts[0] == provider.chat.requests[0].user_texts[0]
