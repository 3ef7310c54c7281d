"""An OpenAI-style batch API on loopback, in front of the scripted provider."""

import email
import json
import random
from http.server import BaseHTTPRequestHandler

from provider import Provider


def output_line(provider, line):
    response = provider.respond(line["body"], {})
    return {"custom_id": line["custom_id"], "response": {"status_code": response.status, "body": response.body}}


class BatchProvider(Provider):
    """`ending(batch, lines)` may cut a batch short: it returns its status and the lines that were run."""

    def __init__(self):
        super().__init__()
        self.RequestHandlerClass = _Handler
        self.files, self.batches = {}, {}
        self.ending = lambda batch, lines: ("completed", lines)
        self.on_create = lambda: True
        self.held = False

    def store(self, lines):
        name = f"file-{len(self.files)}"
        self.files[name] = lines
        return name

    def create(self, file):
        batch = {"id": f"batch-{len(self.batches)}", "object": "batch", "input_file_id": file, "status": "in_progress"}
        self.batches[batch["id"]] = batch
        return batch

    def poll(self, name):
        batch = self.batches[name]
        if batch["status"] == "in_progress" and not self.held:
            batch["status"], lines = self.ending(batch, self.files[batch["input_file_id"]])
            results = [output_line(self, line) for line in lines]
            random.Random(0).shuffle(results)
            for field, good in (("output_file_id", True), ("error_file_id", False)):
                own = [result for result in results if (result["response"]["status_code"] == 200) == good]
                batch[field] = self.store(own) if own else None
        return batch


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        data = self.rfile.read(int(self.headers["Content-Length"]))
        if self.path == "/v1/files":
            form = email.message_from_bytes(f"Content-Type: {self.headers['Content-Type']}\n\n".encode() + data)
            (upload,) = [part for part in form.get_payload() if part.get_filename()]
            lines = [json.loads(line) for line in upload.get_payload(decode=True).splitlines()]
            assert len({line["body"]["model"] for line in lines}) == 1
            self.send(json.dumps({"id": self.server.store(lines)}))
            return
        batch = self.server.create(json.loads(data)["input_file_id"])
        if self.server.on_create():
            self.send(json.dumps(batch))

    def do_GET(self):
        match self.path.partition("?")[0].split("/")[2:]:
            case ["batches"]:
                listed = [] if "after=" in self.path else list(reversed(self.server.batches.values()))
                self.send(json.dumps({"object": "list", "data": listed, "has_more": False}))
            case ["batches", name] if name not in self.server.batches:
                self.send(json.dumps({"error": {"message": f"No batch found with id '{name}'."}}), 404)
            case ["batches", name]:
                self.send(json.dumps(self.server.poll(name)))
            case ["files", name, "content"]:
                self.send("\n".join(map(json.dumps, self.server.files[name])))

    def send(self, text, status=200):
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, *details):
        pass
