"""A fresh tenant on a running server, and clients for its keys."""

import uuid


class Client:
    def __init__(self, server, key=None, namespace=None):
        self.server, self.key = server, key
        given = {"X-API-Key": key, "X-Memdock-Namespace": namespace}
        self.headers = {name: value for name, value in given.items() if value}

    def request(self, method, path, body=None, headers=(), **params):
        headers = self.headers | dict(headers)
        return self.server.http.request(method, path, json=body, params=params, headers=headers)

    def rest(self, method, path, body=None, **params):
        """A call under /api/v1 that must succeed."""
        response = self.request(method, "/api/v1" + path, body, **params)
        assert response.is_success, response.text
        return response.json() if response.content else None

    def status(self, method, path, body=None, **params):
        return self.request(method, "/api/v1" + path, body, **params).status_code

    def attempt(self, name, /, **arguments):
        return self.request("POST", f"/tools/{name}", {"arguments": arguments})

    def tool(self, name, /, **arguments):
        response = self.attempt(name, **arguments)
        assert response.is_success, response.text
        return response.json()

    def refused(self, name, /, **arguments):
        """The error's code."""
        response = self.attempt(name, **arguments)
        assert response.is_client_error, response.text
        return response.json()["error"]["code"]

    def write(self, content, **fields):
        return self.tool("write", content=content, **fields)["id"]

    def read(self, memory_id):
        return self.tool("manage", op="read", memory_id=memory_id)

    def recall(self, query, **fields):
        return [each["id"] for each in self.tool("recall", query=query, **fields)["results"]]

    def listed(self, **fields):
        return [each["id"] for each in self.tool("list", **fields)["results"]]


class Tenant(Client):
    """It acts with the tenant's own key."""

    def __init__(self, server):
        self.name = f"tenant-{uuid.uuid4().hex[:8]}"
        made = Client(server, server.owner_token).request("POST", "/keys", {"tenant_id": self.name})
        super().__init__(server, made.json()["raw_key"])

    def new_key(self, **fields):
        return Client(self.server, self.request("POST", "/keys", fields).json()["raw_key"])

    def agent(self, agent_id, fleet_id=None, trust_level=None):
        body = {"agent_id": agent_id, "fleet_id": fleet_id, "trust_level": trust_level}
        issued = self.rest("POST", "/admin/agent-keys/provision", body)
        return Client(self.server, issued["raw_key"])
