"""A scripted OpenAI-compatible server on loopback. Unscripted, it gives the same valid reply to the same request."""

import contextlib
import json
import random
import threading
import time
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from permem_gen.llm.rehearsal import SchemaFiller

SCHEMA_IN_PROMPT = "follows this schema:\n"


@dataclass
class Call:
    body: dict
    headers: object
    repeat: int
    """How often this same request came before."""

    @property
    def text(self):
        return "\n".join(message["content"] for message in self.body["messages"])

    @property
    def schema(self):
        """The one in the prompt, or else the one that is enforced."""
        if SCHEMA_IN_PROMPT in self.text:
            return json.JSONDecoder().raw_decode(self.text.partition(SCHEMA_IN_PROMPT)[2])[0]
        return self.enforced_schema

    @property
    def enforced_schema(self):
        return self.body.get("response_format", {}).get("json_schema", {}).get("schema")

    @property
    def is_agent(self):
        return self.text.startswith("You are a capable AI assistant")

    @property
    def is_user(self):
        return self.text.startswith("You play a person")

    @property
    def is_grounding(self):
        return self.text.startswith("You check whether a user stated")

    def document(self, author=None):
        rng = random.Random(json.dumps([self.body["messages"], self.body.get("seed"), self.body.get("temperature")]))
        return (author or Author()).fill(self.schema or {"type": "string"}, rng)

    def answer(self, author=None):
        document = self.document(author)
        return json.dumps(document) if self.schema else document


class Author(SchemaFiller):
    def __init__(self, reject=0.0):
        self.reject = reject

    def array(self, schema, rng, name):
        low = schema.get("minItems", 1)
        return [self.fill(schema["items"], rng, name) for _ in range(rng.randint(low, schema.get("maxItems", low)))]

    def boolean(self, schema, rng, name):
        return rng.random() >= {"verdict": self.reject, "use": 0.1}.get(name, 0.5)

    def integer(self, schema, rng, name):
        return rng.randint(schema.get("minimum", 0), schema.get("maximum", 3))

    def string(self, schema, rng, name):
        return " ".join("".join(rng.choices("abcdefghijklmnop", k=6)) for _ in range(8))


@dataclass
class Response:
    status: int
    body: object
    headers: dict = field(default_factory=dict)


HANG_UP = Response(0, "")


def completion(content, finish="stop", **message):
    choice = {"index": 0, "finish_reason": finish, "message": {"role": "assistant", "content": content, **message}}
    usage = {"prompt_tokens": 100, "completion_tokens": 10, "total_tokens": 110}
    usage["prompt_tokens_details"] = {"cached_tokens": 40}
    return Response(200, {"id": "c", "object": "chat.completion", "model": "m", "choices": [choice], "usage": usage})


def embeddings(texts):
    data = [{"index": at, "embedding": [1.0, len(text) / 100] + [0.0] * 1534} for at, text in enumerate(texts)]
    return Response(200, {"object": "list", "model": "m", "data": data})


def counted(response, **usage):
    response.body["usage"] = usage
    return response


def error(status, code, message="refused", **headers):
    body = {"error": {"message": message, "code": code, "type": code}}
    return Response(status, body, {name.replace("_", "-"): value for name, value in headers.items()})


class Provider(ThreadingHTTPServer):
    """`script(call)` may return a Response, the text of a reply, or None for the usual reply."""

    daemon_threads = True
    request_queue_size = 256
    tls = None

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.script = lambda call: None
        self.latency = 0
        self.calls = []
        self.in_flight = self.peak = 0
        self.lock = threading.Lock()
        self._seen = {}
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def __exit__(self, *details):
        self.shutdown()
        self.server_close()

    def get_request(self):
        connection, address = super().get_request()
        if self.tls:
            connection = self.tls.wrap_socket(connection, server_side=True, do_handshake_on_connect=False)
        return connection, address

    def handle_error(self, request, client_address):
        """Tests kill clients in mid-request."""

    def respond(self, body, headers):
        with self.lock:
            key = json.dumps([body["model"], body["messages"], body.get("seed")])
            call = Call(body, headers, self._seen.get(key, 0))
            self._seen[key] = call.repeat + 1
            self.calls.append(call)
            self.in_flight += 1
            self.peak = max(self.peak, self.in_flight)
        try:
            time.sleep(self.latency)
            response = self.script(call)
        finally:
            with self.lock:
                self.in_flight -= 1
        return (
            response if isinstance(response, Response) else completion(call.answer() if response is None else response)
        )

    def wait_for(self, calls):
        deadline = time.monotonic() + 60
        while len(self.calls) < calls:
            assert time.monotonic() < deadline, f"only {len(self.calls)} of {calls} calls came"
            time.sleep(0.005)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        embeds = self.path.endswith("/embeddings")
        response = embeddings(body["input"]) if embeds else self.server.respond(body, self.headers)
        if response is HANG_UP:
            self.close_connection = True
            return
        page = isinstance(response.body, str)
        payload = (response.body if page else json.dumps(response.body)).encode()
        self.send_response(response.status)
        headers = {"Content-Type": "text/html" if page else "application/json", "Content-Length": len(payload)}
        for name, value in (headers | response.headers).items():
            self.send_header(name, str(value))
        with contextlib.suppress(ConnectionError):
            self.end_headers()
            self.wfile.write(payload)

    def log_message(self, *details):
        pass
