"""The built-in gates, memory systems, eviction policies and judges. To add one, write its class and give it a line.

Classes are named as `module:Class`, as a plugin's are, and imported when used. Trained ones are in `training.methods`.
"""

from typing import Literal

Kind = Literal["gates", "memories", "evictions", "judges"]

BUILT_IN: dict[Kind, dict[str, str]] = {
    "gates": {
        "universal": "gates.baselines:Universal",
        "oracle": "gates.baselines:Oracle",
        "greedy": "gates.prompted:Greedy",
        "context": "gates.prompted:Context",
        "structure": "gates.structure:Structure",
        "structure-online": "gates.structure:StructureOnline",
        "recurrence": "gates.recurrence.gates:Recurrence",
        "recurrence-hindsight": "gates.recurrence.gates:RecurrenceHindsight",
    },
    "memories": {
        "raw": "memories.raw:Raw",
        "selective": "memories.selective.memory:Selective",
        "snapshots": "memories.snapshots:Snapshots",
        "summary": "memories.summary:RollingSummary",
        "mem0": "memories.libraries.mem0:Mem0",
        "langmem": "memories.libraries.langmem:LangMem",
        "graphiti": "memories.libraries.graphiti:Graphiti",
        "memory-r1": "memories.memory_r1:MemoryR1",
        "rmm": "memories.rmm:Rmm",
        "membuilder": "memories.membuilder:MemBuilder",
    },
    "evictions": {"oldest": "budget:OldestFirst"},
    "judges": {
        "local": "judges.local.judge:LocalJudge",
        "local-1": "judges.local.first:FirstLocalJudge",
        "llm": "judges.llm:LlmJudge",
        "verbatim": "judges.verbatim:Verbatim",
    },
}
