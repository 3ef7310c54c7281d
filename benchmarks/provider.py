"""An OpenAI-compatible server on loopback that answers with filler, for measuring a client. It prints its address."""

import argparse
import asyncio
import json
import random
import time

from aiohttp import web

from permem_gen.llm.rehearsal import SchemaFiller


class Filler(SchemaFiller):
    def array(self, schema, rng, name):
        return [self.fill(schema["items"], rng) for _ in range(schema.get("minItems", 1))]

    def string(self, schema, rng, name):
        return rng.randbytes(24).hex(" ", 2)


class Provider:
    def __init__(self, options):
        self.options = options
        self.in_flight = self.first = 0
        self.stats = {"requests": 0, "answered": 0, "throttled": 0, "busy_s": 0, "span_s": 0}

    async def chat(self, request):
        data, stats = await request.read(), self.stats
        self.first = self.first or time.monotonic()
        stats["requests"] += 1
        if 0 < self.options.capacity <= self.in_flight:
            stats["throttled"] += 1
            return web.json_response({"error": {"message": "Slow down"}}, status=429, headers={"Retry-After": "1"})
        rng = random.Random(data)
        delay = self.options.latency * rng.lognormvariate(0, self.options.jitter)
        self.in_flight += 1
        await asyncio.sleep(delay)
        self.in_flight -= 1
        stats.update(answered=stats["answered"] + 1, busy_s=stats["busy_s"] + delay)
        stats["span_s"] = time.monotonic() - self.first
        schema = json.loads(data).get("response_format", {}).get("json_schema", {}).get("schema")
        text = json.dumps(Filler().fill(schema, rng)) if schema else rng.randbytes(80).hex(" ", 2)
        choice = {"index": 0, "finish_reason": "stop", "message": {"role": "assistant", "content": text}}
        usage = {"prompt_tokens": len(data) // 4, "completion_tokens": len(text) // 4}
        return web.json_response({"object": "chat.completion", "choices": [choice], "usage": usage})

    async def report(self, request):
        return web.json_response(self.stats)


async def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--latency", type=float, default=0, help="median seconds a call")
    parser.add_argument("--jitter", type=float, default=0, help="sigma of the log-normal latency")
    parser.add_argument("--capacity", type=int, default=0, help="calls in flight beyond this get a 429")
    provider, app = Provider(parser.parse_args()), web.Application()
    app.add_routes([web.post("/v1/chat/completions", provider.chat), web.get("/v1/stats", provider.report)])
    runner = web.AppRunner(app, access_log=None)
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0, backlog=4096).start()
    print(f"http://127.0.0.1:{runner.addresses[0][1]}/v1", flush=True)
    await asyncio.sleep(3600)


asyncio.run(main())
