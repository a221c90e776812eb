"""Over random organisations and changes to them, every read path shows just what a short model of the rules does."""

import random
import re
import uuid
from dataclasses import dataclass
from functools import cache

from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule
from hypothesis.stateful import run_state_machine_as_test as run

from tests.support.caller import RECALL_ONLY, Caller, ok
from tests.support.dashboard import Visitor
from tests.support.memory_calls import MEMORY, read, search, use_tools

SUBJECTS = [None, None, None, "ann", "bob"]
MOST_MEMORIES = 10  # that a chat recalls at once
signed_in = cache(Visitor)  # one session for each key, which outlasts changes to its permissions


@dataclass
class Key:
    caller: Caller
    user: str | None
    team: str | None
    admin: bool
    subjects: str
    revoked: bool = False

    @property
    def owner(self):
        return self.user or self.caller.key_id


@dataclass
class Memory:
    path: str
    port: str
    owner: str
    team: str | None
    subject: str | None
    private: bool


class Rules:
    def __init__(self):
        self.roles = {}  # (team, user): "member", "reader" or "admin"

    def role(self, key, memory):
        return None if memory.private or memory.subject else self.roles.get((memory.team, key.user))

    def as_a_user(self, key, memory):
        return memory.owner == key.owner or self.role(key, memory) in ("reader", "admin")

    def reads(self, key, memory):
        return key.admin or self.as_a_user(key, memory)

    def changes(self, key, memory):
        return key.admin or memory.owner == key.owner or self.role(key, memory) == "admin"

    def lists(self, key, memory, subject):
        return self.reads(key, memory) and subject in (None, memory.subject)

    def finds(self, key, memory, subject):
        return self.reads(key, memory) and subject == memory.subject

    def recalls(self, key, memory, subject):
        if key.subjects == "required" and not subject:
            return False
        return self.as_a_user(key, memory) and memory.subject == (None if key.subjects == "ignore" else subject)


class Organisation(RuleBasedStateMachine):
    """Hypothesis picks the steps, and a drawn seed their details: its own are too plain for a short run."""

    def __init__(self, gateway, provider):
        super().__init__()
        self.gateway, self.admin, self.rules = gateway, gateway.admin.http, Rules()
        self.provider = provider
        self.project = f"lark{uuid.uuid4().hex[:8]}"
        self.keys, self.memories, self.saved, self.affected = [], [], 0, []

    @initialize(seed=st.integers(0, 2**32))
    def found(self, seed):
        self.rng = random.Random(seed)
        self.teams = [self.gateway.new_team() for _ in range(2)]
        self.users = [self.gateway.new_user().id for _ in range(3)]
        for user in [*self.users, None]:
            self.add_key(user, self.teams[0])
        for step in [self.issue_key] * 2 + [self.grant] * 4 + [self.save] * 8:
            step()
        self.affected = list(self.keys)

    def usable_keys(self):
        return [key for key in self.keys if not key.revoked]

    def add_key(self, user, team, admin=False):
        subjects = self.rng.choice(["optional"] * (4 if user else 1) + ["required", "ignore"])
        caller = self.gateway.new_key(user_id=user, team_id=team, admin=admin, subjects=subjects)
        self.keys.append(Key(caller, user, team, admin, subjects))
        if user and team:
            self.rules.roles.setdefault((team, user), "member")
        self.affected = self.keys[-1:]

    def revoked(self, keys):
        for key in keys:
            key.revoked = True
        self.affected = keys

    @rule()
    def issue_key(self):
        user = self.rng.choice([*self.users, None])
        self.add_key(user, self.rng.choice([*self.teams, None]), admin=bool(user) and self.rng.random() < 0.3)

    @rule()
    def grant(self):
        team, user = self.rng.choice(self.teams[:1] + self.teams), self.rng.choice(self.users)
        role = self.rng.choice(["member", "reader", "reader", "admin"])
        self.gateway.set_member(team, user, role=role.replace("reader", "member"), read_memory=role == "reader")
        self.rules.roles[team, user] = role
        self.affected = [key for key in self.keys if key.user == user][:1]

    @precondition(lambda self: self.rules.roles)
    @rule()
    def remove_member(self):
        team, user = self.rng.choice(list(self.rules.roles))
        assert self.admin.delete(f"/admin/teams/{team}/members/{user}").status_code == 204
        del self.rules.roles[team, user]
        self.affected = [key for key in self.keys if key.user == user][:1]

    @precondition(lambda self: len(self.usable_keys()) > 3)
    @rule()
    def revoke_key(self):
        key = self.rng.choice(self.usable_keys())
        assert self.admin.delete(f"/admin/keys/{key.caller.key_id}").status_code == 204
        self.revoked([key])

    @precondition(lambda self: len(self.users) > 2)
    @rule()
    def delete_user(self):
        user = self.users.pop(self.rng.randrange(len(self.users)))
        assert self.admin.delete(f"/admin/users/{user}").status_code == 204
        self.rules.roles = {pair: role for pair, role in self.rules.roles.items() if user not in pair}
        self.revoked([key for key in self.keys if key.user == user])

    @precondition(lambda self: len(self.teams) > 1)
    @rule()
    def delete_team(self):
        team = self.teams.pop(self.rng.choice([0, 1, 1]))
        assert self.admin.delete(f"/admin/teams/{team}").status_code == 204
        self.rules.roles = {pair: role for pair, role in self.rules.roles.items() if team not in pair}
        self.revoked([key for key in self.keys if key.team == team])
        for user in self.users:
            self.add_key(user, None)

    @precondition(lambda self: self.usable_keys() and len(self.memories) < MOST_MEMORIES)
    @rule()
    def save(self):
        key, subject = self.rng.choice(self.usable_keys()), self.rng.choice(SUBJECTS)
        private = self.rng.random() < 0.25
        self.saved += 1
        port = str(8000 + self.saved)
        made = key.caller.remember(f"Project {self.project} uses port {port}", subject=subject, private=private)
        team = key.team if not key.user or (key.team, key.user) in self.rules.roles else None
        self.memories.append(Memory(f"/memory/v2/entries/{made['memory_id']}", port, key.owner, team, subject, private))

    def change(self, method, success, **request):
        """Try a change to some memory with some key, and give the memory if the change was made."""
        key, memory = self.rng.choice(self.usable_keys()), self.rng.choice(self.memories)
        expected = success if self.rules.changes(key, memory) else 403 if self.rules.reads(key, memory) else 404
        assert key.caller.http.request(method, memory.path, **request).status_code == expected, (key, memory)
        return memory if expected == success else None

    @precondition(lambda self: self.usable_keys() and self.memories)
    @rule(private=st.booleans())
    def set_privacy(self, private):
        if memory := self.change("PUT", 200, json={"private": private}):
            memory.private = private

    @precondition(lambda self: self.usable_keys() and self.memories)
    @rule()
    def delete_memory(self):
        if memory := self.change("DELETE", 204):
            self.memories.remove(memory)

    @invariant()
    def every_read_path_follows_the_rules(self):
        keys, self.affected = self.affected or [self.rng.choice(self.keys)], []
        for key in keys:
            if key.revoked:
                assert key.caller.http.get("/memory/v2/entries").status_code == 401
            else:
                self.check(key, self.rng.choice(SUBJECTS))

    def check(self, key, subject):
        caller, rules, question = key.caller, self.rules, f"Which port does project {self.project} use?"
        wanted = {"limit": 200} | ({"subject": subject} if subject else {})
        headers = RECALL_ONLY | ({"x-loregate-subject": subject} if subject else {})
        paths = {
            "recall": (ok(caller.post(question, headers=headers)), rules.recalls, subject),
            "search": (caller.search(question, **wanted), rules.finds, subject),
            "list": (caller.entries(**wanted), rules.lists, subject),
            "list with a query": (caller.entries(query=question, **wanted), rules.lists, subject),
            "export": (caller.export(), rules.lists, None),
            "dashboard": (signed_in(caller.url, caller.key).page("/memory/", **wanted), rules.lists, subject),
        }
        if key.subjects == "required" and not subject:
            assert caller.post(question, tools=[MEMORY], headers=headers).status_code == 403
        else:
            reads = [read(memory.path.rpartition("/")[2]) for memory in self.memories]
            calls = [search(question, limit=MOST_MEMORIES), *reads]
            found, *opened = use_tools(caller, self.provider, "Hello", *calls, headers=headers)
            paths["memory_search"] = (found, rules.recalls, subject)
            paths["memory_read"] = (opened, rules.recalls, subject)
        for path, (answer, allows, named) in paths.items():
            shown = set(re.findall(rf"{self.project} uses port (\d+)", str(answer)))
            expected = {memory.port for memory in self.memories if allows(key, memory, named)}
            assert shown == expected, (path, subject, key, self.memories, rules.roles)
        for memory in self.rng.sample(self.memories, min(2, len(self.memories))):
            entry, history = caller.http.get(memory.path), caller.http.get(f"{memory.path}/history")
            status = 200 if rules.reads(key, memory) else 404
            assert (entry.status_code, history.status_code) == (status, status), (key, memory, rules.roles)
            assert entry.json().get("can_edit", False) == rules.changes(key, memory), (key, memory, rules.roles)

    def teardown(self):
        for key in self.usable_keys():
            if key.admin:
                self.admin.delete(f"/admin/keys/{key.caller.key_id}")
        self.gateway.callers.clear()  # none of them has a job to wait for


def test_every_read_path_shows_what_the_rules_allow_and_no_more(gateway, provider):
    short = settings(
        max_examples=6,
        stateful_step_count=12,
        derandomize=True,
        deadline=None,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )
    run(lambda: Organisation(gateway, provider), settings=short)
