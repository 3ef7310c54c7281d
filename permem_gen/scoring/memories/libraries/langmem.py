"""The real LangMem library: its store manager, on LangGraph's in-memory store."""

import warnings
from collections.abc import Sequence

from permem_gen.core.embeddings import Embedder
from permem_gen.scoring.memories.libraries.clients import openai_client, require
from permem_gen.scoring.protocol import Chat, Entry, Tools

_SPACE = ("memories",)
_ALL = 1_000_000


class LangMem:
    model_roles = ("memory",)
    wraps_library = "langmem"
    rehearsed = False

    @classmethod
    def check_argument(cls, argument: str, embedder: Embedder) -> None:
        require("langmem", "langmem")

    def __init__(self, tools: Tools, enable_deletes: bool = False, query_limit: int = 5) -> None:
        with warnings.catch_warnings(action="ignore"):  # of its own dependencies' deprecations
            from langchain_openai import ChatOpenAI
            from langgraph.store.memory import InMemoryStore
            from langmem import create_memory_store_manager

        self._model, self._client = tools.model, openai_client(tools, is_async=True)
        self._store = InMemoryStore(index={"embed": self._embed, "dims": tools.embed(["any text"]).shape[1]})
        # Under a model's own name, LangChain may choose an API that the endpoint does not have.
        model = ChatOpenAI(
            model="the job's model",
            base_url=tools.base_url,
            api_key=lambda: tools.api_key,
            async_client=self._client.chat.completions,
            root_async_client=self._client,
        )
        self._manager = create_memory_store_manager(
            model, namespace=_SPACE, store=self._store, enable_deletes=enable_deletes, query_limit=query_limit
        )

    async def write(self, chat: Chat) -> None:
        from langsmith import tracing_context

        with tracing_context(enabled=False):
            await self._manager.ainvoke({"messages": [turn.model_dump() for turn in chat.turns]})

    async def entries(self) -> list[Entry]:
        return await self._found(None, _ALL)

    async def delete(self, ids: list[str]) -> None:
        for key in ids:
            await self._store.adelete(_SPACE, key)

    async def search(self, query: str, k: int) -> list[Entry]:
        return await self._found(query, k)

    async def close(self) -> None:
        await self._client.close()

    async def _found(self, query: str | None, limit: int) -> list[Entry]:
        items = await self._store.asearch(_SPACE, query=query, limit=limit)
        return [Entry(item.key, item.value["content"]["content"]) for item in items]

    async def _embed(self, texts: Sequence[str]) -> list[list[float]]:
        return [row.embedding for row in (await self._client.embeddings.create(model=self._model, input=texts)).data]
