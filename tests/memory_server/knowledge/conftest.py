import pytest


class Agent:
    """Calls the REST routes as one agent in one tenant and namespace."""

    def __init__(self, server, namespace, name="ada", fleet=None):
        self.server, self.namespace, self.name, self.fleet = server, namespace, name, fleet
        self.headers = {"X-Memdock-Namespace": namespace}
        self.id = name and f"{name}-{namespace}"

    def other(self, name, fleet=None, trust=None):
        agent = Agent(self.server, self.namespace, name, fleet)
        if trust is not None:
            agent.write(f"registering {name} here", visibility="scope_agent")
            path = f"/api/v1/agents/{agent.id}/trust"
            self.server.call("PATCH", path, json={"trust_level": trust})
        return agent

    def request(self, method, path, **values):
        values = {"agent_id": self.id, **values} if self.id else values
        where = "params" if method in ("GET", "DELETE") else "json"
        path = f"/api/v1{path}"
        return self.server.http.request(method, path, headers=self.headers, **{where: values})

    def call(self, method, path, **values):
        response = self.request(method, path, **values)
        assert response.is_success, response.text
        return response.json() if response.content else None

    def write(self, content, **fields):
        return self.call("POST", "/memories", content=content, **{"fleet_id": self.fleet, **fields})

    def read(self, memory):
        return self.call("GET", f"/memories/{memory['id']}")

    def edit(self, memory, **fields):
        return self.call("PATCH", f"/memories/{memory['id']}", **fields)

    def delete(self, memory):
        self.server.call("DELETE", f"/memories/{memory['id']}", headers=self.headers)

    def restore(self, memory):
        arguments = {"op": "restore", "memory_id": memory["id"]}
        self.server.call(
            "POST", "/tools/manage", json={"arguments": arguments}, headers=self.headers
        )

    def search(self, query, **fields):
        found = self.call("POST", "/search", query=query, caller_agent_id=self.id, **fields)
        return [memory["content"] for memory in found["items"]]

    def entity(self, name):
        response = self.request("GET", f"/entities/{name}")
        assert response.status_code in (200, 404), response.text
        return response.json() if response.is_success else None

    def declare(self, name, entity_type="person", **fields):
        fields |= {"canonical_name": name, "entity_type": entity_type}
        return self.call("POST", "/entities/upsert", **fields)

    def insights(self, focus, **fields):
        return self.call("POST", "/insights/generate", focus=focus, **fields)

    def evolve(self, outcome_type, *related, outcome="The deploy broke checkout", **fields):
        fields |= {"outcome": outcome, "related_ids": [memory["id"] for memory in related]}
        return self.call("POST", "/evolve/report", outcome_type=outcome_type, **fields)


@pytest.fixture
def agent_on(namespace):
    return lambda server: Agent(server, namespace)


@pytest.fixture
def ada(server, agent_on):
    return agent_on(server)
