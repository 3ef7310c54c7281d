"""English wordings that say something of a clause's worth."""

import re

SPEAKER = re.compile(r"\b(?:i|im|ive|my|me|we|our)\b", re.I)
RELATIVE = re.compile(
    r"\b(?:wife|husband|partner|son|daughter|mother|father|sister|brother|mum|mom|dad|grand\w+|aunt|uncle)\b", re.I
)
CHANGE = re.compile(
    r"\b(?:now|instead|moved|changed|raised|raising|lowered|reduced|dropped|pushed|cut|switched|no longer|any ?more"
    r"|these days|up to|down to|new|actually|correction|make that)\b",
    re.I,
)
_CONDITION = re.compile(
    r"\b(?:allerg\w+|anaphyla\w+|epi.?pen|intoleran\w+|co?eliac|diabet\w+|epilep\w+|asthma\w*|wheelchair|pacemaker"
    r"|blood thinners?|warfarin|insulin)\b",
    re.I,
)
_TRIGGER = re.compile(
    r"\b(?:allerg\w+|intoleran\w+) to(?: [\w-]+,?){1,4}|[\w-]+(?: and [\w-]+)?[ -](?:allerg[yi](?!c)|intoleran)\w*",
    re.I,
)
_WHO_THEY_ARE = re.compile(
    r"\b(?:(?:i['’]?m|i am|we['’]?re|we are) (?:\w+ ){0,2}?(vegan|vegetarian|pescatarian|deaf|blind)"
    r"|(?:i|we) (?:only )?(?:keep|eat) (?:only )?(kosher|halal)|my name(?: is|['’]?s) (\w+))\b",
    re.I,
)
# What comes just before a condition that someone close has, as against one that is only spoken of.
_SOMEONE = r"\b(?:i|we|she|he|they|(?:my|our) \w+(?: \w+)?)"
_HAS = r"(?:['’]?(?:m|ve)|['’](?:re|s)| (?:\w+ )?(?:am|are|is|was|have|has|got|get|take|use|carry|developed|suffers?))"
_HAVING = re.compile(
    rf"(?:{_SOMEONE}{_HAS}(?: (?!\w+ing )[\w-]+,?){{0,4}}|\b(?:my|our|as an?)(?: \w+)?"
    r"|^\W?(?:(?:severe|mild|bad|serious) )?(?!what|is|how|explain|define)\w*)\W{0,3}$",
    re.I,
)

CUES = [
    SPEAKER,
    RELATIVE,
    CHANGE,
    _CONDITION,
    re.compile(r"(?<=\w )[A-Z][a-z]"),
    *(
        re.compile(cue, re.I)
        for cue in (
            r"\d",
            r"\b(?:one|two|three|four|five|six|seven|eight|nine|ten|twelve|twenty|hundred|thousand)\b",
            r"\b(?:january|february|march|april|june|july|august|september|october|november|december)\b",
            r"\b(?:always|never|every|each|usually|ever|since|years|lifelong|born|all my life|as a rule)\b",
            r"\b(?:prefer\w*|hate\w*|love\w*|dislike\w*|can.?t stand|cannot|can.?t|don.?t|do not|refuse)\b",
            r"\b(?:decided|settled|chose\w*|picked|going with|agreed|booked|signed|promised|fixed|set)\b",
            r"\b(?:goal|target|budget|deadline|limit|cap|plan|due|must|have to|by)\b",
            r"\b(?:tonight|tomorrow|today|yesterday|this (?:morning|afternoon|evening|weekend))\b",
            r"\b(?:i.?ll|i will|i shall|going to|would|might|if)\b",
            r"\?\W*$",
            r"\byour?\b",
            r"^\W*(?:(?:so|and|now|ok|also|please|just)\W+){0,4}(?:what|how|why|which|should|can|could|would|is|are|do"
            r"|does|give|write|tell|show|make|draft|explain|help|list)\b",
            r"^\W*(?:thanks?|ok|okay|good|great|fine|yes|no|right|perfect)\b",
        )
    ),
]


def essential_in(clause: str) -> str:
    """The words that give a name, a diet or a condition such as an allergy, which it can do harm to forget."""
    if who := _WHO_THEY_ARE.search(clause):
        return "".join(who.groups("")).lower()
    for condition in _CONDITION.finditer(clause):
        trigger = _TRIGGER.search(clause)
        if _HAVING.search(clause[: condition.start()]) or (trigger and SPEAKER.search(clause)):
            return (trigger or condition)[0].lower()
    return ""
