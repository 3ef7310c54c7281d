"""Opens Graphiti on a Kuzu database in memory, with no connection but the client that it is given."""

import logging
import warnings
from typing import Any

from permem_gen.core.environment import environment

# On import it would read a .env that the user did not point to.
with environment(PYTHON_DOTENV_DISABLED="1"), warnings.catch_warnings(action="ignore"):
    import kuzu
    from graphiti_core import Graphiti
    from graphiti_core.cross_encoder.openai_reranker_client import OpenAIRerankerClient
    from graphiti_core.driver.driver import GraphProvider
    from graphiti_core.driver.kuzu_driver import KuzuDriver
    from graphiti_core.embedder.openai import OpenAIEmbedder
    from graphiti_core.graph_queries import get_fulltext_indices
    from graphiti_core.llm_client.config import LLMConfig
    from graphiti_core.llm_client.openai_generic_client import OpenAIGenericClient

logging.getLogger("graphiti_core").addHandler(logging.NullHandler())


class _Driver(KuzuDriver):  # type: ignore[misc]
    def setup_schema(self) -> None:
        # By default a database reserves 8 TB of addresses, so that a process could hold only a dozen.
        self.db.close()  # type: ignore[has-type]
        self.db = kuzu.Database(max_db_size=2**32, buffer_pool_size=2**29, max_num_threads=1)
        super().setup_schema()
        with kuzu.Connection(self.db) as connection:  # its searches need these, and its driver leaves them out
            for index in get_fulltext_indices(GraphProvider.KUZU):
                connection.execute(index)

    async def close(self) -> None:
        self.client.close()
        self.db.close()


def open_graph(client: Any, model: str) -> Any:
    config = LLMConfig(model=model, small_model=model)
    with environment(GRAPHITI_TELEMETRY_ENABLED="false"), warnings.catch_warnings(action="ignore"):
        return Graphiti(
            graph_driver=_Driver(),
            llm_client=OpenAIGenericClient(config, client=client),
            embedder=OpenAIEmbedder(client=client),
            cross_encoder=OpenAIRerankerClient(config, client=client),
        )
