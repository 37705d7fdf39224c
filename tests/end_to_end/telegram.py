"""Enough of Telegram's Bot API for OpenClaw's own channel to give us senders and groups."""

import json
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

BOT = {"id": 42, "is_bot": True, "first_name": "Bot", "username": "test_bot"}
NAMES = {1001: "Alice", 1002: "Bob"}


class Telegram:
    def __init__(self):
        self.updates, self.sent = [], []
        self._arrived = threading.Condition()
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.telegram = self
        self._server.handle_error = lambda *_: None  # a stopping gateway drops its long poll
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, daemon=True).start()

    def close(self):
        self._server.shutdown()
        self._server.server_close()

    def say(self, sender, text, chat):
        number = len(self.updates) + 1
        group = {"type": "supergroup", "title": "Club"}
        message = {
            "message_id": number,
            "date": int(time.time()),
            "from": {"id": sender, "is_bot": False, "first_name": NAMES[sender]},
            "chat": {"id": chat, **(group if chat < 0 else {"type": "private"})},
            "text": text,
        }
        if text.startswith("/"):
            command = {"type": "bot_command", "offset": 0, "length": len(text.split()[0])}
            message["entities"] = [command]
        with self._arrived:
            self.updates.append({"update_id": number, "message": message})
            self._arrived.notify_all()

    def answer(self, method, body):
        if method == "getUpdates":
            first = max(int(body.get("offset") or 1), 1) - 1
            with self._arrived:
                self._arrived.wait_for(lambda: self.updates[first:], 5)
            return self.updates[first:]
        if method == "sendMessage":
            self.sent.append((int(body["chat_id"]), body["text"]))
            chat = {"id": body["chat_id"], "type": "private"}
            return {"message_id": 10_000 + len(self.sent), "date": int(time.time()), "chat": chat}
        return {"getMe": BOT, "getWebhookInfo": {"url": ""}, "getMyCommands": []}.get(method, True)


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers.get("content-length", 0))) or "{}")
        result = self.server.telegram.answer(self.path.rpartition("/")[2], body)
        data = json.dumps({"ok": True, "result": result}).encode()
        self.send_response(200)
        self.send_header("content-type", "application/json")
        self.send_header("content-length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    do_GET = do_POST
