"""A user simulator and an agent simulator talk one session through."""

import re

from permem_gen.benchmark.formats.run.plan import Plan, Point, day_name
from permem_gen.benchmark.schema import Turn
from permem_gen.generation.recipe import Recipe
from permem_gen.generation.stages.scenes import Scene
from permem_gen.llm.client import Client
from permem_gen.llm.replies import BadReply

_OWN_LABEL = re.compile(r"\A\W{0,2}(user|person|assistant)\W{0,2}:\**\s*", re.IGNORECASE)
_NEXT_SPEAKER = re.compile(r"\n\W{0,2}(user|person|assistant)\W{0,2}:.*", re.IGNORECASE | re.DOTALL)
_WRAPPED_IN_QUOTES = re.compile(r'\A["“]([^"“”]*)["”]\Z')


async def simulate(scene: Scene, missed: list[Point], plan: Plan, recipe: Recipe, client: Client) -> list[Turn]:
    """`missed` are the points that an earlier take of this session left unsaid."""
    aids = recipe.settings.aids
    user, agent = client.playing("user"), client.playing("agent")
    brief = {
        "persona": plan.persona.text,
        "voice": plan.voice,
        "known": [fact.fact for fact in scene.known],
        "shift": scene.shift,
        "date": day_name(scene.slot.date),
        "life": scene.life,
        "life_event": scene.slot.anchor_life_event,
        "event": scene.event,
        "earlier_steps": scene.earlier_steps,
        "cues": scene.cues,
        "missed": [point.text for point in missed],
        "messages": scene.exchanges,
        "draw": scene.draw,
    }
    dialogue: list[Turn] = []
    for number in range(1, scene.exchanges + 1):
        left = 2 * (scene.exchanges - number) + bool(scene.event.facts)
        start = " ".join(cue.point.said for cue in scene.cues if cue.message == number and cue.point.said)
        message = (
            await user.at(number, "user")
            .followed_by(left + 1)
            .write(
                _user_message,
                "dialogues/user",
                brief | {"dialogue": dialogue, "number": number},
                start=start,
                max_sentences=aids.max_sentences,
            )
        )
        # The agent is shown the date and this dialogue and nothing else, so it cannot know what it was not told.
        reply = (
            await agent.at(number, "agent")
            .followed_by(left)
            .write(
                _agent_reply,
                "dialogues/agent",
                {"message": message, "date": brief["date"], "words": recipe.settings.dialogue.reply_words},
                history=[{"role": turn.role, "content": turn.content} for turn in dialogue],
                max_sentences=aids.max_sentences,
            )
        )
        dialogue += [Turn(role="user", content=message), Turn(role="assistant", content=reply)]
    return dialogue


def _user_message(text: str) -> str:
    """A simulator may label its line, quote it, or go on to write the other side too."""
    message = _NEXT_SPEAKER.sub("", _OWN_LABEL.sub("", text.strip())).strip()
    return _said(_WRAPPED_IN_QUOTES.sub(r"\1", message))


def _agent_reply(text: str) -> str:
    return _said(_OWN_LABEL.sub("", text.strip()))


def _said(text: str) -> str:
    if not text.strip():
        raise BadReply("the message has no words in it")
    return text.strip()
