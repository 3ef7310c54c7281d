"""RMM's retrospective reflection: a reranker that learns from which entries an answer cites."""
