"""What a job will score, found and checked before any of it runs."""

from dataclasses import dataclass, replace
from importlib.metadata import entry_points
from pkgutil import resolve_name
from typing import Literal

from permem_gen.benchmark.formats.paper.files import SessionFiles
from permem_gen.benchmark.schema import User
from permem_gen.core.embeddings import embedder
from permem_gen.core.errors import InputError
from permem_gen.llm.model import RoleModels
from permem_gen.llm.settings import Role
from permem_gen.scoring.gates.baselines import Universal
from permem_gen.scoring.judges.verbatim import Verbatim
from permem_gen.scoring.memories.snapshots import Snapshots, snapshot_files
from permem_gen.scoring.plugins.finding import Plugin
from permem_gen.scoring.plugins.naming import Choice
from permem_gen.scoring.plugins.running import Launcher
from permem_gen.scoring.plugins.source import source_digest
from permem_gen.scoring.registry import Kind
from permem_gen.scoring.results import Component
from permem_gen.scoring.settings import ScoreSettings

_SMALL_FORMS = {
    "Greedy": "gates.small:SmallGreedy",
    "Context": "gates.small:SmallContext",
    "Structure": "gates.small:SmallStructure",
    "StructureOnline": "gates.small:SmallStructureOnline",
    "MemoryR1": "memories.small:SmallMemoryR1",
    "Rmm": "memories.small:SmallRmm",
    "MemBuilder": "memories.small:SmallMemBuilder",
    "RollingSummary": "memories.small:SmallSummary",
    "Mem0": "memories.libraries.mem0:SmallMem0",
}


@dataclass(frozen=True)
class ScoredSystems:
    settings: ScoreSettings
    gates: list[Plugin]
    memories: list[Plugin]
    eviction: Plugin
    judge: Plugin
    snapshots: dict[str, SessionFiles]

    @property
    def roles(self) -> list[Role]:
        roles: list[Role] = [role for part in self._parts for role in part.declares("model_roles", ())]
        return [*roles, "answerer", "judge"] if self._probing else roles

    @property
    def launcher(self) -> Launcher:
        return Launcher(embedder(self.settings.embedder), self.settings.plugin_timeout)

    @property
    def may_call_models_unseen(self) -> list[str]:
        """A plugin says that it calls none with `model_roles = ()`."""
        parts = [*self.gates, *self.memories, *self._judges, *([self.eviction] if self.memories else [])]
        return [part.name for part in parts if not part.built_in and part.declares("model_roles", None) not in ((), [])]

    @property
    def soft(self) -> list[Plugin]:
        return [memory for memory in self.memories if memory.declares("soft_vectors")]

    @property
    def trained(self) -> list[Plugin]:
        return [part for part in self._parts if part.model_for]

    def roles_of(self, names: set[str]) -> list[Role]:
        """Those through which the plugins among these reach a model."""
        kinds: dict[Role, list[Plugin]] = {"gate": self.gates, "memory": self.memories, "judge": self._judges}
        return [role for role, parts in kinds.items() if any(p.name in names and not p.built_in for p in parts)]

    def for_user(self, user: User) -> "ScoredSystems":
        memories = [memory.for_user(user) for memory in self.memories]
        return replace(self, memories=memories, eviction=self.eviction.for_user(user))

    @property
    def english_only(self) -> list[str]:
        return [part.name for part in self._parts if part.declares("english_only")]

    def built_in_only(self) -> "ScoredSystems":
        gates = [gate if gate.built_in else Plugin(gate.name, Universal) for gate in self.gates]
        memories = [memory for memory in self.memories if memory.built_in and memory.declares("rehearsed", True)]
        judge = self.judge if self.judge.built_in else Plugin(self.judge.name, Verbatim)
        return replace(self, gates=gates, memories=memories, judge=judge)

    def memories_for(self, user: str) -> list[Plugin]:
        return [m for m in self.memories if m.name not in self.snapshots or user in self.snapshots[m.name].by_user]

    def refuse_small_models(self, role_models: RoleModels) -> None:
        for memory in self.memories:
            needed = memory.declares("least_context", 0)
            if needed and (model := role_models["memory"][0]).context and model.context < needed:
                raise InputError(
                    f"{memory.name} needs a model with a context of {needed:,} tokens, and {model.name} has "
                    f"{model.context:,}. Name a larger one with --model."
                )

    def components(
        self, role_models: RoleModels
    ) -> dict[Literal["gates", "memories", "judge", "probe"], list[Component]]:
        def describe(part: Plugin, role: Role) -> Component:
            role = (part.declares("model_roles") or [role])[-1]
            # A plugin that declares no roles may still have used the model through its tools.
            calls = role in role_models.opened and (part.declares("model_roles") or not part.built_in)
            disabled = part.declares("disabled", ())
            return Component(
                name=part.name,
                model=role_models[role][0].name if calls else None,
                library=part.version,
                measured_error=part.declares("measured_error", None),
                disabled=[disabled] if isinstance(disabled, str) else list(map(str, disabled or ())),
            )

        probing: list[Role] = ["answerer", "judge"] if self._probing else []
        return {
            "gates": [describe(gate, "gate") for gate in self.gates],
            "memories": [describe(part, "memory") for part in self.memories + self._learned_eviction],
            "judge": [describe(judge, "judge") for judge in self._judges],
            "probe": [
                Component(name=role, model=role_models[role][0].name, library=None, disabled=[]) for role in probing
            ],
        }

    @property
    def _probing(self) -> bool:
        return self.settings.probe and len(self.memories) > len(self.soft)

    @property
    def _learned_eviction(self) -> list[Plugin]:
        eviction = replace(self.eviction, name=f"eviction by {self.eviction.name}")
        return [eviction] if self.memories and eviction.declared else []

    @property
    def _judges(self) -> list[Plugin]:
        return [self.judge] if len(self.memories) > len(self.soft) else []

    @property
    def _parts(self) -> list[Plugin]:
        return self.gates + self.memories + self._learned_eviction + self._judges


def _in_its_form(plugin: Plugin, settings: ScoreSettings) -> Plugin:
    small = plugin.built_in and _SMALL_FORMS.get(plugin.cls.__name__)
    if small and settings.in_small_form(plugin.declares("model_roles")[0]):
        return replace(plugin, cls=resolve_name(f"permem_gen.scoring.{small}"))
    return plugin


def find_systems(settings: ScoreSettings, *, with_memories: bool) -> ScoredSystems:
    finder = entry_points(group="permem_gen.finders")["trained"].load()

    def find(kind: Kind, choice: Choice) -> Plugin:
        plugin: Plugin = finder(settings, kind, choice.use)
        plugin = _in_its_form(plugin, settings).as_chosen(choice)
        if check := plugin.declares("check_argument"):
            check(plugin.argument, embedder(settings.embedder))
        return replace(plugin, source=source_digest(plugin))

    gates = [find("gates", gate) for gate in settings.gate]
    memories = [find("memories", memory) for memory in settings.memory] if with_memories else []
    for plugins in (gates, memories):
        if len({plugin.name for plugin in plugins}) < len(plugins):
            raise InputError(
                "Two classes have the same name, so their rows would be mixed up. Write one as NAME=CLASS."
            )
    for plugin in gates + memories:
        if plugin.declares("session_only") and settings.granularity == "turn":
            raise InputError(f"{plugin.name} works on whole sessions only. Leave out --granularity turn.")
    snapshots = {memory.name: snapshot_files(memory.argument) for memory in memories if memory.cls is Snapshots}
    judge = find("judges", settings.judge if memories else Choice(use="verbatim"))
    return ScoredSystems(settings, gates, memories, find("evictions", settings.eviction), judge, snapshots)
