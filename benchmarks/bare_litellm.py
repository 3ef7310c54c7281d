"""The baseline: chains of ten dependent LiteLLM calls, 64 in flight. Arguments: the server's address, and chains."""

import asyncio
import sys

from permem_gen.llm.hosted import litellm


async def chain(number, slots):
    text = f"Chain {number}"
    for _ in range(10):
        async with slots:
            messages = [{"role": "user", "content": text}]
            reply = await litellm.acompletion("openai/fake", messages, api_base=sys.argv[1], api_key="none")
        text = reply.choices[0].message.content


async def main():
    slots = asyncio.Semaphore(64)
    await asyncio.gather(*(chain(number, slots) for number in range(int(sys.argv[2]))))


asyncio.run(main())
