"""The real Graphiti library. Its entries are the facts on its graph's edges that it still holds true."""

import datetime
from itertools import count

from permem_gen.core.embeddings import Embedder
from permem_gen.scoring.memories.libraries.clients import openai_client, require
from permem_gen.scoring.protocol import Chat, Entry, Tools

_HELD = """
MATCH (edge:RelatesToNode_) WHERE edge.expired_at IS NULL
RETURN edge.uuid AS id, edge.fact AS fact ORDER BY edge.created_at, edge.fact
"""


class Graphiti:
    model_roles = ("memory",)
    wraps_library = "graphiti-core"
    least_context = 16_000
    rehearsed = False
    disabled = ("communities", "its entities' summaries and episodes as entries")

    @classmethod
    def check_argument(cls, argument: str, embedder: Embedder) -> None:
        require("graphiti_core", "graphiti")
        require("kuzu", "graphiti")

    def __init__(self, tools: Tools) -> None:
        from permem_gen.scoring.memories.libraries.graphiti_library import open_graph

        self._client = openai_client(tools, is_async=True)
        self._graph = open_graph(self._client, tools.model)
        self._episodes = count(1)

    async def write(self, chat: Chat) -> None:
        number = next(self._episodes)
        # Sessions of one day would otherwise come back in any order.
        time = datetime.datetime.combine(chat.date, datetime.time(), datetime.UTC) + datetime.timedelta(seconds=number)
        await self._graph.add_episode(f"chat {number}", chat.transcript, "a chat with an assistant", time)

    async def entries(self) -> list[Entry]:
        rows, _, _ = await self._graph.driver.execute_query(_HELD)
        return [Entry(row["id"], row["fact"]) for row in rows]

    async def delete(self, ids: list[str]) -> None:
        from graphiti_core.edges import EntityEdge

        await EntityEdge.delete_by_uuids(self._graph.driver, ids)

    async def search(self, query: str, k: int) -> list[Entry]:
        return [Entry(edge.uuid, edge.fact) for edge in await self._graph.search(query, num_results=k)]

    async def close(self) -> None:
        await self._graph.close()
        await self._client.close()
