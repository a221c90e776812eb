"""Takes secrets out of text before any of it is written to memory. Every pattern runs in linear time."""

import re

REMOVED = "[secret removed]"

_TOKENS = re.compile(
    r"""-----BEGIN[ A-Z]{0,20}PRIVATE\ KEY[ A-Z]{0,8}-----(?s:.*?)(?:-----END[ A-Z]{0,40}-----|\Z)
    |(?<![\w-])(?:
        (?:sk|rk|pk)[-_](?=[\w-]{0,200}[\dA-Z])[\w-]{16,}  # OpenAI, Anthropic, Stripe
        |lg-[0-9a-f]{48}
        |(?:gh[pousr]|github_pat|hf|npm|gsk|whsec)_\w{20,}
        |(?:glpat|xox[abeprs]|xapp|xai|pypi)-[\w-]{16,}
        |(?:AKIA|ASIA)[0-9A-Z]{16}
        |AIza[\w-]{30,}
        |(?:ya29|SG)\.[\w.-]{30,}
        |eyJ[\w-]{8,}+\.[\w-]{8,}+\.[\w-]*  # JSON Web Token
    )""",
    re.VERBOSE,
)
_URL_PASSWORD = re.compile(r"(://[^\s:/@]{0,128}+:)(?!\d{1,5}[/?#])\S{1,256}(?=@[\w\[])")
_WEBHOOK = re.compile(r"(hooks\.slack\.com/services/|discord(?:app)?\.com/api/webhooks/)[\w/-]+")
_AUTHORIZATION = re.compile(r"(\b(?:Bearer|Basic) )(?=[a-zA-Z+/._~-]{0,200}[\d=])[\w+/=.~-]{12,}")
_LABELLED = re.compile(
    r"""(?:(?P<password>pass(?:word|wd|phrase|code)|密码|contraseña|passwort
            |(?<![a-z])(?:pwd|pw|pin(?:\ code|(?=:|\ is|\ for))))
        |secret(?!\ removed\])(?:[ _-]?(?:access[ _-]?)?key)?|token|(?:api|access|private|account|licen[cs]e)[ _-]?key)
    (?:\ (?:for|of|to|on|in)(?:\ [\w.'@-]{1,40}){1,5}?(?=\ (?:is|was|to)\b|\ ?[:=]))?
    (?P<joint>["']?[ ]{0,4}(?:=>|:=|[:=：是])\s{0,4}|\ (?:is|was|to)(?:\ now)?:?\ |\ )
    (?=(?P<value>"[^"\n]{1,200}"|'[^'\n]{1,200}'|`[^`\n]{1,200}`|[^\s,;，。]{1,4000}))""",
    re.IGNORECASE | re.VERBOSE,
)
_CARD = re.compile(r"(?<![\w.-])[3-6]\d{3}(?:[ -]?\d){11,12}(?![\w-])")
_NOT_A_VALUE = re.compile(r"[$<{\[*]|[A-Z]+(?:_[A-Z]+)+$|\w+ed$|(?:kept|in|the|an?|not|too|set|wrong|weak|strong)$")


def scrub(text: str) -> str:
    text = _TOKENS.sub(REMOVED, text)
    for pattern in (_URL_PASSWORD, _WEBHOOK, _AUTHORIZATION):
        text = pattern.sub(rf"\1{REMOVED}", text)
    text = _CARD.sub(lambda found: REMOVED if _passes_luhn(found[0]) else found[0], text)
    pieces, done = [], 0
    for found in _LABELLED.finditer(text):
        value = found["value"].rstrip(".!?)")
        if found.start() >= done and _is_secret(value, found["joint"], password=bool(found["password"])):
            pieces += [text[done : found.end()], REMOVED]
            done = found.end() + len(value)
    return "".join([*pieces, text[done:]])


def _is_secret(value: str, joint: str, *, password: bool) -> bool:
    """Tells "the password is hunter2" from "the password is kept in Vault" and "the token limit is 4096"."""
    bare = value.strip("\"'`")
    if len(bare) < 4 or (_NOT_A_VALUE.match(bare) and not re.search(r"\d", bare)):
        return False
    odd = bare != value or bool(re.search(r"[\d!@#%^&*+=]|[a-z][A-Z]", bare))
    if password:
        return odd or joint not in (" ", " to ")
    return (odd or "=" in joint or len(bare) >= 20) and len(bare) >= (12 if joint == " " else 8)


def _passes_luhn(number: str) -> bool:
    digits = [int(digit) for digit in reversed(number) if digit.isdigit()]
    return sum(sum(divmod(digit * (1 + place % 2), 10)) for place, digit in enumerate(digits)) % 10 == 0
