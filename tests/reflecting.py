"""Reflection's routes for one agent in one namespace, over HTTP."""

import uuid
from datetime import UTC, datetime, timedelta

from tests.server import eventually

SESSION = [
    "We are moving the billing service to the Frankfurt cluster next month.",
    "The billing service needs its queue drained before the cluster move.",
    "Marta will write the runbook for the billing cutover.",
    "The rollback plan keeps the old cluster warm for a week.",
]


def days_ago(days):
    return (datetime.now(UTC) - timedelta(days=days)).isoformat()


class Agent:
    def __init__(self, server, namespace=None, name="ada", key=None):
        self.server, self.name = server, name
        self.namespace = namespace or f"test-{uuid.uuid4().hex[:8]}"
        self.headers = {"X-Memdock-Namespace": self.namespace, **(key or {})}

    def send(self, method, path, body=None, **params):
        return self.server.http.request(
            method, path, json=body, params=params, headers=self.headers
        )

    def call(self, method, path, body=None, **params):
        return self.server.call(method, path, json=body, params=params, headers=self.headers)

    def ingest(self, content, id=None, age=0, **fields):
        raw = {"id": id or uuid.uuid4().hex, "content": content, "created_at": days_ago(age)}
        body = {"agent_id": self.name, "batch_id": "b", "memories": [raw | fields]}
        self.call("POST", "/api/v1/reflect/memories", body)
        return raw["id"]

    def say(self, *texts, age=0, role="user", session=None):
        said = [{"role": role, "content": text, "timestamp": days_ago(age)} for text in texts]
        session = session or uuid.uuid4().hex
        stored = self.server.store(
            *said, session_id=session, agent_id=self.name, headers=self.headers
        )
        return stored["ids"]

    def write(self, content, **fields):
        arguments = {"content": content, "agent_id": self.name, **fields}
        return self.call("POST", "/tools/write", {"arguments": arguments})["id"]

    def manage(self, op, memory_id, **fields):
        arguments = {"op": op, "memory_id": memory_id, "agent_id": self.name, **fields}
        return self.call("POST", "/tools/manage", {"arguments": arguments})

    def forget(self, memory_id):
        self.call("DELETE", f"/memories/{memory_id}")

    def start(self, job_type="full", **fields):
        return self.call(
            "POST", "/reflect", {"agent_id": self.name, "job_type": job_type, **fields}
        )

    def reflect(self, job_type="full", **fields):
        job = self.start(job_type, wait_seconds=120, **fields)
        assert job["status"] == "completed", job
        return job

    def job(self, job_id):
        return self.call("GET", f"/api/v1/jobs/{job_id}")

    def until(self, job_id, status):
        return eventually(lambda: (job := self.job(job_id)["job"])["status"] == status and job)

    def undo(self, job):
        return self.call("POST", f"/api/v1/jobs/{job['id']}/undo")

    def preview(self, job_type="full"):
        return self.call("POST", "/reflect/preview", {"agent_id": self.name, "job_type": job_type})

    def profile(self, part="", **params):
        return self.call("GET", f"/api/v1/profiles/{self.name}{part}", **params)

    def preferences(self):
        return {each["key"]: each for each in self.profile("/preferences")["preferences"]}

    def memories(self, **params):
        return {each["content"]: each for each in self.profile("/memories", limit=500, **params)}

    def proposals(self):
        return self.call("GET", "/api/v1/proposals")["proposals"]

    def retrieve(self, query, **fields):
        return self.server.retrieve(query, headers=self.headers, agent_id=self.name, **fields)

    def found(self, query, **fields):
        return [item["content"] for item in self.retrieve(query, **fields)["items"]]
